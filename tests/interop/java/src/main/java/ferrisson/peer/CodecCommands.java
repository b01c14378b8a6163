package ferrisson.peer;

import com.fasterxml.jackson.annotation.JsonAutoDetect.Visibility;
import com.fasterxml.jackson.annotation.JsonTypeInfo.As;
import com.fasterxml.jackson.annotation.PropertyAccessor;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectMapper.DefaultTyping;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import org.redisson.api.RBucket;
import org.redisson.api.RedissonClient;
import org.redisson.client.codec.ByteArrayCodec;
import org.redisson.client.codec.Codec;
import org.springframework.data.redis.serializer.GenericJackson2JsonRedisSerializer;
import org.springframework.data.redis.serializer.Jackson2JsonRedisSerializer;
import org.springframework.data.redis.serializer.RedisSerializer;

/**
 * Stores and checks {@link CodecSamples}, each in the bucket of its name. The arguments are the codec, which is a class
 * of Redisson's or one of Spring's serializers, and the sample.
 */
final class CodecCommands implements Commands {
    private final RedissonClient redisson;
    private final Map<String, Store> stores = new HashMap<>();

    CodecCommands(RedissonClient redisson) {
        this.redisson = redisson;
    }

    @Override
    public Object run(String method, Words arguments) {
        Store store = stores.computeIfAbsent(arguments.text(), this::store);
        String name = arguments.text();
        Object sample = CodecSamples.named(name);
        switch (method) {
            case "set" -> store.set(name, sample);
            case "check" -> {
                Object found = store.get(name);
                if (!Objects.deepEquals(found, sample)) {
                    throw new AssertionError(name + " is " + found + ", not " + sample);
                }
            }
            default -> throw Commands.unknown(method);
        }
        return DONE;
    }

    private Store store(String codec) {
        return switch (codec) {
            case "SpringGeneric" -> new WithSpring(redisson, new GenericJackson2JsonRedisSerializer());
            case "SpringProperty" -> new WithSpring(redisson, withDefaultTyping(As.PROPERTY));
            case "SpringWrapper" -> new WithSpring(redisson, withDefaultTyping(As.WRAPPER_ARRAY));
            case "SpringJava" -> new WithSpring(redisson, RedisSerializer.java());
            default -> new WithRedisson(redisson, redissonCodec(codec));
        };
    }

    private static RedisSerializer<Object> withDefaultTyping(As style) {
        ObjectMapper mapper = new ObjectMapper().setVisibility(PropertyAccessor.ALL, Visibility.ANY);
        mapper.activateDefaultTyping(mapper.getPolymorphicTypeValidator(), DefaultTyping.NON_FINAL, style);
        return new Jackson2JsonRedisSerializer<>(mapper, Object.class);
    }

    /** By reflection, since only Redisson 4 has the codec for Jackson 3. */
    private static Codec redissonCodec(String name) {
        try {
            return (Codec) Class.forName("org.redisson.codec." + name).getConstructor().newInstance();
        } catch (ReflectiveOperationException failure) {
            throw new IllegalArgumentException(name, failure);
        }
    }

    private interface Store {
        void set(String name, Object value);

        Object get(String name);
    }

    private record WithRedisson(RedissonClient redisson, Codec codec) implements Store {
        @Override
        public void set(String name, Object value) {
            redisson.getBucket(name, codec).set(value);
        }

        @Override
        public Object get(String name) {
            return redisson.getBucket(name, codec).get();
        }
    }

    private record WithSpring(RedissonClient redisson, RedisSerializer<Object> serializer) implements Store {
        @Override
        public void set(String name, Object value) {
            bytes(name).set(serializer.serialize(value));
        }

        @Override
        public Object get(String name) {
            return serializer.deserialize(bytes(name).get());
        }

        private RBucket<byte[]> bytes(String name) {
            return redisson.getBucket(name, ByteArrayCodec.INSTANCE);
        }
    }
}
