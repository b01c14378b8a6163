package ferrisson.peer;

import java.lang.reflect.Array;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.StreamSupport;
import org.redisson.api.RedissonClient;

/**
 * Any chain of calls on the client, with its default codec: {@code getList todo . add tea}. A word is read as the type
 * of its parameter, and {@code [a,b]} is a list. Reflection spares a case for each method, and suits both major
 * versions, whose packages differ.
 */
final class CallCommands implements Commands {
    private final RedissonClient redisson;
    /** Each is opened once, since opening it again would undo {@code destroy}. */
    private final Map<String, Object> delayedQueues = new HashMap<>();

    CallCommands(RedissonClient redisson) {
        this.redisson = redisson;
    }

    @Override
    public Object run(String getter, Words words) throws Exception {
        List<String> arguments = untilDot(words);
        Object value = getter.equals("getDelayedQueue")
                ? delayedQueues.computeIfAbsent(arguments.get(0), it -> redisson.getDelayedQueue(redisson.getQueue(it)))
                : call(redisson, getter, arguments);
        while (words.hasMore()) {
            value = call(value, words.text(), untilDot(words));
        }
        boolean hasNoOrder = value instanceof Set || value instanceof Iterable && !(value instanceof Collection);
        return hasNoOrder ? StreamSupport.stream(((Iterable<?>) value).spliterator(), false).sorted().toList() : value;
    }

    private static List<String> untilDot(Words words) {
        List<String> arguments = new ArrayList<>();
        for (String word; words.hasMore() && !(word = words.text()).equals("."); ) {
            arguments.add(word);
        }
        return arguments;
    }

    private static Object call(Object target, String name, List<String> words) throws Exception {
        for (Method method : target.getClass().getMethods()) {
            if (!method.getName().equals(name) || method.getParameterCount() != words.size()) {
                continue;
            }
            Object[] arguments = new Object[words.size()];
            try {
                Arrays.setAll(arguments, index -> read(words.get(index), method.getParameterTypes()[index]));
            } catch (RuntimeException otherOverload) {
                continue;
            }
            try {
                Object value = method.invoke(target, arguments);
                return method.getReturnType() == void.class ? DONE : value;
            } catch (InvocationTargetException failure) {
                throw failure.getCause() instanceof Exception cause ? cause : failure;
            }
        }
        throw Commands.unknown(name + words);
    }

    private static Object read(String word, Class<?> type) {
        if (word.startsWith("[")) {
            List<String> items = List.of(word.substring(1, word.length() - 1).split(","));
            return switch (type.getSimpleName()) {
                case "Collection" -> items;
                case "String[]", "StreamMessageId[]" -> {
                    Class<?> element = type.getComponentType();
                    yield items.stream()
                            .map(it -> read(it, element))
                            .toArray(size -> (Object[]) Array.newInstance(element, size));
                }
                default -> throw Commands.unknown(word);
            };
        }
        if (type.isEnum()) {
            return Arrays.stream(type.getEnumConstants()).filter(it -> word.equals(it.toString())).findAny().get();
        }
        return switch (type.getSimpleName()) {
            case "String", "Object" -> word;
            case "int" -> Integer.valueOf(word);
            case "long" -> Long.valueOf(word);
            case "double", "Number" -> Double.valueOf(word);
            case "Duration" -> Duration.parse(word);
            case "StreamMessageId" -> messageId(word.split("-"), type);
            default -> throw Commands.unknown(word);
        };
    }

    private static Object messageId(String[] halves, Class<?> type) {
        try {
            return type.getConstructor(long.class, long.class)
                    .newInstance(Long.parseLong(halves[0]), Long.parseLong(halves[1]));
        } catch (ReflectiveOperationException failure) {
            throw new IllegalStateException(failure);
        }
    }
}
