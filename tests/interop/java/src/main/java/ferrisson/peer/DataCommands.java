package ferrisson.peer;

import java.time.Duration;
import java.util.HexFormat;
import java.util.TreeMap;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.redisson.api.RBucket;
import org.redisson.api.RMap;
import org.redisson.api.RedissonClient;
import org.redisson.client.codec.ByteArrayCodec;
import org.redisson.client.codec.LongCodec;
import org.redisson.client.codec.StringCodec;
import org.redisson.codec.CompositeCodec;
import org.redisson.codec.TypedJsonJacksonCodec;

/** The data objects, each with one codec. The first argument is the name. */
final class DataCommands implements Commands {
    /** What the JSON bucket holds. */
    static final class Order {
        public long count;
        public String item;
    }

    private final RedissonClient redisson;
    private final BlockingQueue<String> heard = new LinkedBlockingQueue<>();

    DataCommands(RedissonClient redisson) {
        this.redisson = redisson;
    }

    @Override
    public Object run(String method, Words arguments) throws InterruptedException {
        String name = arguments.text();
        RBucket<String> text = redisson.getBucket(name, StringCodec.INSTANCE);
        RBucket<byte[]> bytes = redisson.getBucket(name, ByteArrayCodec.INSTANCE);
        RBucket<Order> json = redisson.getBucket(name, new TypedJsonJacksonCodec(Order.class));
        RMap<String, Long> map = redisson.getMap(name, new CompositeCodec(StringCodec.INSTANCE, LongCodec.INSTANCE));
        return switch (method) {
            case "get" -> text.get();
            case "setIfAbsent" -> text.setIfAbsent(arguments.text(), Duration.ofMillis(arguments.number()));
            case "compareAndSet" -> text.compareAndSet(arguments.text(), arguments.text());
            case "swapBytes" -> HexFormat.of().formatHex(bytes.getAndSet(HexFormat.of().parseHex(arguments.text())));
            case "doubleOrder" -> {
                Order order = json.get();
                order.count *= 2;
                json.set(order);
                yield order.item;
            }
            case "setWithKryo" -> redisson.getBucket(name).setIfAbsent(arguments.text());
            case "increment" -> {
                for (int time = arguments.count(); time > 0; time--) {
                    redisson.getAtomicLong(name).incrementAndGet();
                }
                yield DONE;
            }
            case "getLong" -> redisson.getAtomicLong(name).get();
            case "put" -> map.put(arguments.text(), arguments.number());
            case "addAndGet" -> map.addAndGet(arguments.text(), arguments.number());
            case "readAllMap" -> new TreeMap<>(map.readAllMap());
            case "publish" -> redisson.getTopic(name, StringCodec.INSTANCE).publish(arguments.text());
            case "listen" -> {
                redisson.getTopic(name, StringCodec.INSTANCE).addListener(String.class, (topic, it) -> heard.add(it));
                yield DONE;
            }
            case "hear" -> heard.take();
            default -> throw Commands.unknown(method);
        };
    }
}
