package ferrisson.peer;

import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Function;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;

/** The kinds of object that the peer has on Redis. */
final class RedissonObjects {
    private RedissonObjects() {}

    static Map<String, Commands> of(RedissonClient redisson) {
        Map<String, Function<String, RLock>> locks = Map.of(
                "lock", redisson::getLock,
                "spinLock", redisson::getSpinLock,
                "fairLock", redisson::getFairLock,
                "readLock", name -> redisson.getReadWriteLock(name).readLock(),
                "writeLock", name -> redisson.getReadWriteLock(name).writeLock(),
                "nonReentrantLock", name -> newerLock(redisson, "getNonReentrantLock", name),
                "nonReentrantFairLock", name -> newerLock(redisson, "getNonReentrantFairLock", name),
                "groupLock", words -> groupLock(redisson, words),
                "multiLock", names -> multiLock(redisson, names));
        Map<String, Commands> objects = new HashMap<>();
        locks.forEach((kind, lockNamed) -> objects.put(kind, new LockCommands(lockNamed)));
        objects.put("fencedLock", new FencedLockCommands(redisson));
        objects.put("redLock", new RedLockCommands(Redissons::connect));
        objects.put("semaphore", new SemaphoreCommands(redisson));
        objects.put("permits", new PermitCommands(redisson));
        objects.put("latch", new LatchCommands(redisson));
        objects.put("rateLimiter", new RateLimiterCommands(redisson));
        objects.put("data", new DataCommands(redisson));
        objects.put("call", new CallCommands(redisson));
        objects.put("callback", new CallbackCommands(redisson));
        objects.put("stream", new StreamCommands(redisson));
        objects.put("script", new ScriptCommands(redisson));
        objects.put("codec", new CodecCommands(redisson));
        objects.put("config", new ConfigCommands());
        objects.put("counter", new CounterCommands(redisson, locks));
        objects.put("thread", new ThreadCommands(objects));
        objects.put("bench", new BenchCommands(new RedissonBench(redisson)));
        objects.put("benchAt", new BenchAtCommands());
        return objects;
    }

    /** Its name is those of its members, with spaces between them. */
    private static RLock multiLock(RedissonClient redisson, String names) {
        return redisson.getMultiLock(Arrays.stream(names.split(" ")).map(redisson::getLock).toArray(RLock[]::new));
    }

    /** Its name is the group and then the values, with spaces between them. */
    private static RLock groupLock(RedissonClient redisson, String words) {
        String[] parts = words.split(" ");
        return redisson.getMultiLock(parts[0], Arrays.<Object>stream(parts).skip(1).toList());
    }

    /** By reflection, so that the peer compiles with a Redisson that lacks it. */
    private static RLock newerLock(RedissonClient redisson, String getter, String name) {
        try {
            return (RLock) RedissonClient.class.getMethod(getter, String.class).invoke(redisson, name);
        } catch (ReflectiveOperationException failure) {
            throw new UnsupportedOperationException(getter + " needs Redisson 4.4 or later", failure);
        }
    }
}
