package ferrisson.peer;

import java.util.concurrent.CompletionStage;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.redisson.api.RLock;

/** The calls that the benchmark makes, whichever library answers them. */
interface BenchLock {
    void lock();

    void unlock();

    CompletionStage<Void> lockAsync(long owner);

    CompletionStage<Void> unlockAsync(long owner);

    record OfRedisson(RLock target) implements BenchLock {
        @Override
        public void lock() {
            target.lock();
        }

        @Override
        public void unlock() {
            target.unlock();
        }

        @Override
        public CompletionStage<Void> lockAsync(long owner) {
            return target.lockAsync(owner);
        }

        @Override
        public CompletionStage<Void> unlockAsync(long owner) {
            return target.unlockAsync(owner);
        }
    }

    record OfCurator(InterProcessMutex target) implements BenchLock {
        @Override
        public void lock() {
            try {
                target.acquire();
            } catch (Exception failure) {
                throw new IllegalStateException(failure);
            }
        }

        @Override
        public void unlock() {
            try {
                target.release();
            } catch (Exception failure) {
                throw new IllegalStateException(failure);
            }
        }

        @Override
        public CompletionStage<Void> lockAsync(long owner) {
            throw new UnsupportedOperationException("Curator's locks only block");
        }

        @Override
        public CompletionStage<Void> unlockAsync(long owner) {
            throw new UnsupportedOperationException("Curator's locks only block");
        }
    }
}
