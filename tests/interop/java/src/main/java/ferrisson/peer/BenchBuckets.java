package ferrisson.peer;

import java.util.concurrent.CompletionStage;
import org.redisson.api.RBucket;

/** The benchmark's cycle that uses a bucket inside a lock. It makes the same calls as ours do in its calls.rs. */
final class BenchBuckets {
    private BenchBuckets() {}

    /** Reads a number once it has the lock, and writes the next before it unlocks. */
    static final class Locked implements BenchLock {
        private final BenchLock target;
        private final RBucket<Long> bucket;
        private long next;

        Locked(BenchLock target, RBucket<Long> bucket) {
            this.target = target;
            this.bucket = bucket;
        }

        @Override
        public void lock() throws InterruptedException {
            target.lock();
            countOn(bucket.get());
        }

        @Override
        public void unlock() {
            bucket.set(next);
            target.unlock();
        }

        @Override
        public CompletionStage<Void> lockAsync(long owner) {
            return target.lockAsync(owner).thenCompose(granted -> bucket.getAsync()).thenAccept(this::countOn);
        }

        @Override
        public CompletionStage<Void> unlockAsync(long owner) {
            return bucket.setAsync(next).thenCompose(written -> target.unlockAsync(owner));
        }

        private void countOn(Long count) {
            next = count == null ? 1 : count + 1;
        }
    }
}
