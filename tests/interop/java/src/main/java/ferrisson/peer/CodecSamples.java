package ferrisson.peer;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.LinkedList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.springframework.cache.support.NullValue;

/** The values that the codec tests know by name. A name such as {@code long 7} carries its value. */
final class CodecSamples {
    static final UUID ID = UUID.fromString("00112233-4455-6677-8899-aabbccddeeff");

    private CodecSamples() {}

    static Object named(String name) {
        String[] words = name.split(" ", 2);
        return switch (words[0]) {
            case "byte" -> Byte.valueOf(words[1]);
            case "short" -> Short.valueOf(words[1]);
            case "int" -> Integer.valueOf(words[1]);
            case "long" -> Long.valueOf(words[1]);
            case "float" -> Float.valueOf(words[1]);
            case "double" -> Double.valueOf(words[1]);
            case "boolean" -> Boolean.valueOf(words[1]);
            case "text" -> "x".repeat(Integer.parseInt(words[1]));
            case "escapes" -> "\"\\/\b\t\n\f\r\0\u001f\u007fé中\u2028😀";
            case "bytes" -> new byte[] {1, 2, -1};
            case "uuid" -> ID;
            case "null" -> null;
            case "cachedNull" -> NullValue.INSTANCE;
            case "strings" -> list("ab", null, "c");
            case "longs" -> list(1L, null, -300L);
            case "lists" -> list(list(1L), null, list());
            case "set" -> new HashSet<>(Set.of(ID));
            case "map" -> new HashMap<>(Map.of("ab", list((short) 1, (short) 2)));
            case "everyCollection" -> everyCollection();
            case "everyMap" -> everyMap();
            case "view" -> view(words[1]);
            case "order" -> Shop.order();
            case "lines" -> list(Shop.line("tea"), Shop.line("rice"));
            case "point" -> new Shop.Point(1, 2);
            case "states" -> list(Shop.State.PAID);
            default -> throw Commands.unknown(name);
        };
    }

    @SafeVarargs
    static <T> List<T> list(T... elements) {
        return new ArrayList<>(Arrays.asList(elements));
    }

    /** Each holds the first 0 to 3 of {@code ab}, {@code cd} and {@code ef}, under that number and its class. */
    private static Map<String, Object> everyCollection() {
        Map<String, Object> all = new HashMap<>();
        for (int size = 0; size <= 3; size++) {
            List<String> items = List.of("ab", "cd", "ef").subList(0, size);
            List<Object> lists = list(new ArrayList<>(items), new LinkedList<>(items), List.of(items.toArray()),
                    Arrays.asList(items.toArray(String[]::new)), items.stream().toList());
            List<Object> sets =
                    list(new HashSet<>(items), new LinkedHashSet<>(items), new TreeSet<>(items), Set.copyOf(items));
            if (size < 2) {
                lists.add(size == 0 ? Collections.emptyList() : Collections.singletonList("ab"));
                sets.add(size == 0 ? Collections.emptySet() : Collections.singleton("ab"));
            }
            for (Object it : Stream.concat(lists.stream(), sets.stream()).toList()) {
                String key = size + " " + it.getClass();
                all.put(key, it);
                all.put(key + " view",
                        it instanceof List<?> list
                                ? Collections.unmodifiableList(list)
                                : Collections.unmodifiableSet((Set<?>) it));
            }
        }
        return all;
    }

    /** As {@link #everyCollection}, with the value 7 for each key. */
    private static Map<String, Object> everyMap() {
        Map<String, Object> all = new HashMap<>();
        Map<String, Long> items = new HashMap<>();
        for (String next : List.of("ab", "cd", "ef")) {
            List<Map<String, Long>> maps =
                    list(new HashMap<>(items), new LinkedHashMap<>(items), new TreeMap<>(items), Map.copyOf(items));
            if (items.size() < 2) {
                maps.add(items.isEmpty() ? Collections.emptyMap() : Collections.singletonMap("ab", 7L));
            }
            for (Map<String, Long> it : maps) {
                all.put(items.size() + " " + it.getClass(), it);
                all.put(items.size() + " " + it.getClass() + " view", Collections.unmodifiableMap(it));
            }
            all.put(items.size() + " concurrent", new ConcurrentHashMap<>(items));
            items.put(next, 7L);
        }
        return all;
    }

    private static List<Object> view(String name) {
        Object scalar = named(name);
        return Collections.unmodifiableList(list(scalar, null, scalar));
    }
}
