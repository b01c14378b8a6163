package ferrisson.peer;

import java.util.Objects;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.redisson.api.RMapCache;
import org.redisson.api.RedissonClient;
import org.redisson.api.map.event.EntryCreatedListener;
import org.redisson.api.map.event.EntryEvent;
import org.redisson.api.map.event.EntryExpiredListener;
import org.redisson.api.map.event.EntryRemovedListener;
import org.redisson.api.map.event.EntryUpdatedListener;

/** The methods of data objects that take a function, with the default codec. The first argument is the name. */
final class CallbackCommands implements Commands {
    private final RedissonClient redisson;
    private final BlockingQueue<String> heard = new LinkedBlockingQueue<>();

    CallbackCommands(RedissonClient redisson) {
        this.redisson = redisson;
    }

    @Override
    public Object run(String method, Words arguments) throws InterruptedException {
        if (method.equals("hear")) {
            return heard.take();
        }
        String name = arguments.text();
        switch (method) {
            case "listenToCache" -> {
                RMapCache<String, String> cache = redisson.getMapCache(name);
                cache.addListener((EntryCreatedListener<String, String>) this::note);
                cache.addListener((EntryUpdatedListener<String, String>) this::note);
                cache.addListener((EntryRemovedListener<String, String>) this::note);
                cache.addListener((EntryExpiredListener<String, String>) this::note);
            }
            case "listenToPattern" -> redisson.getPatternTopic(name)
                    .addListener(String.class, (pattern, topic, message) -> heard.add(topic + " " + message));
            case "countByCompute" -> {
                String key = arguments.text();
                for (int time = arguments.count(); time > 0; time--) {
                    redisson.<String, Long>getMap(name).compute(key, (same, count) -> count == null ? 1 : count + 1);
                }
            }
            default -> throw Commands.unknown(method);
        }
        return DONE;
    }

    /** Leaves out nulls, since Redisson 3 calls a removed value the value, and 4 the old value. */
    private void note(EntryEvent<String, String> event) {
        heard.add(Stream.of(event.getType(), event.getKey(), event.getValue(), event.getOldValue())
                .filter(Objects::nonNull)
                .map(Object::toString)
                .collect(Collectors.joining(" ")));
    }
}
