package ferrisson.peer;

import java.util.concurrent.CompletionStage;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;

/** The calls that the benchmark makes, whichever library answers them: the two halves of a cycle. */
interface BenchLock {
    void lock() throws InterruptedException;

    void unlock();

    CompletionStage<Void> lockAsync(long owner);

    CompletionStage<Void> unlockAsync(long owner);

    /** What a cycle takes that does not write. */
    default BenchLock readSide() {
        return this;
    }

    interface Library {
        /** One task's handle. The objects are those of the benchmark's object.rs. */
        BenchLock open(String object, String name, int capacity);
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
