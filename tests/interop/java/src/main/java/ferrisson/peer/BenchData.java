package ferrisson.peer;

import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import org.redisson.api.RBloomFilter;
import org.redisson.api.RBucket;
import org.redisson.api.RMap;
import org.redisson.api.RQueue;

/** A cycle of a data object, as in the benchmark's data.rs. It has no lock: one half writes, and the other reads. */
record BenchData<T>(
        Runnable write,
        Supplier<CompletionStage<?>> writeAsync,
        Supplier<T> read,
        Supplier<CompletionStage<T>> readAsync,
        T expected)
        implements BenchLock {
    private static final String TEXT = "sixteen letters.";
    private static final long BLOOM_ITEMS = 1_000_000;
    private static final double BLOOM_PROBABILITY = 0.01;
    private static final AtomicLong TASKS = new AtomicLong();
    private static final Map<String, RBloomFilter<Long>> FILTERS = new HashMap<>();

    static BenchLock ofBucket(RBucket<String> bucket) {
        return new BenchData<>(
                () -> bucket.set(TEXT), () -> bucket.setAsync(TEXT), bucket::get, bucket::getAsync, TEXT);
    }

    static BenchLock ofMap(RMap<String, String> map) {
        String field = "task:" + TASKS.getAndIncrement();
        return new BenchData<>(
                () -> map.fastPut(field, TEXT),
                () -> map.fastPutAsync(field, TEXT),
                () -> map.get(field),
                () -> map.getAsync(field),
                TEXT);
    }

    static BenchLock ofQueue(RQueue<String> queue) {
        return new BenchData<>(
                () -> queue.offer(TEXT), () -> queue.offerAsync(TEXT), queue::poll, queue::pollAsync, TEXT);
    }

    static BenchLock ofBloomFilter(RBloomFilter<Long> handle) {
        // The tasks share a handle, since the round trips of a tryInit for each would last into the round.
        RBloomFilter<Long> filter = FILTERS.computeIfAbsent(handle.getName(), name -> {
            handle.tryInit(BLOOM_ITEMS, BLOOM_PROBABILITY);
            return handle;
        });
        AtomicLong item = new AtomicLong(TASKS.getAndIncrement() << 32);
        return new BenchData<>(
                () -> filter.add(item.incrementAndGet()),
                () -> filter.addAsync(item.incrementAndGet()),
                () -> filter.contains(item.get()),
                () -> filter.containsAsync(item.get()),
                true);
    }

    @Override
    public void lock() {
        write.run();
    }

    @Override
    public void unlock() {
        check(read.get());
    }

    @Override
    public CompletionStage<Void> lockAsync(long owner) {
        return writeAsync.get().thenRun(() -> {});
    }

    @Override
    public CompletionStage<Void> unlockAsync(long owner) {
        return readAsync.get().thenAccept(this::check);
    }

    private void check(T found) {
        if (!expected.equals(found)) {
            throw new IllegalStateException("the read gave " + found);
        }
    }
}
