package ferrisson.peer;

import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import org.redisson.api.RLock;
import org.redisson.api.RPermitExpirableSemaphore;
import org.redisson.api.RReadWriteLock;
import org.redisson.api.RSemaphore;
import org.redisson.api.RedissonClient;

/** Redisson's objects in the benchmark. They get the same calls as ours do in its worker.rs. */
record RedissonBench(RedissonClient redisson) implements BenchLock.Library {
    /** Connects to all the servers before it returns. */
    static BenchCommands onRedLock(String[] urls) {
        RedLockCommands redLocks = new RedLockCommands(Redissons::connect);
        redLocks.lock(urls, "any");
        return new BenchCommands(name -> new OfRedLock(redLocks.lock(urls, name)));
    }

    @Override
    public BenchLock open(String object, String name, int capacity) {
        return switch (object) {
            case "Lock" -> new OfLock(redisson.getLock(name), null);
            case "ReadWrite" -> {
                RReadWriteLock lock = redisson.getReadWriteLock(name);
                yield new OfLock(lock.writeLock(), new OfLock(lock.readLock(), null));
            }
            case "Semaphore" -> {
                RSemaphore semaphore = redisson.getSemaphore(name);
                semaphore.trySetPermits(capacity);
                yield new OfSemaphore(semaphore);
            }
            case "Permits" -> {
                RPermitExpirableSemaphore semaphore = redisson.getPermitExpirableSemaphore(name);
                semaphore.trySetPermits(capacity);
                yield new OfPermits(semaphore);
            }
            default -> throw Commands.unknown(object);
        };
    }

    /** Only a write lock has {@code readers}. */
    private static class OfLock implements BenchLock {
        private final RLock target;
        private final BenchLock readers;

        OfLock(RLock target, BenchLock readers) {
            this.target = target;
            this.readers = readers;
        }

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

        @Override
        public BenchLock readSide() {
            return readers == null ? this : readers;
        }
    }

    private static final class OfRedLock extends OfLock {
        OfRedLock(RLock target) {
            super(target, null);
        }

        /** It unlocks all members, and then fails if one was not in its majority. The blocking call ignores that. */
        @Override
        public CompletionStage<Void> unlockAsync(long owner) {
            return super.unlockAsync(owner).exceptionallyCompose(failure ->
                    failure.getCause() instanceof IllegalMonitorStateException
                            ? CompletableFuture.completedStage(null)
                            : CompletableFuture.failedStage(failure));
        }
    }

    private record OfSemaphore(RSemaphore target) implements BenchLock {
        @Override
        public void lock() throws InterruptedException {
            target.acquire();
        }

        @Override
        public void unlock() {
            target.release();
        }

        @Override
        public CompletionStage<Void> lockAsync(long owner) {
            return target.acquireAsync();
        }

        @Override
        public CompletionStage<Void> unlockAsync(long owner) {
            return target.releaseAsync();
        }
    }

    private static final class OfPermits implements BenchLock {
        private static final long LEASE_SECONDS = 30;

        private final RPermitExpirableSemaphore target;
        private String id;

        OfPermits(RPermitExpirableSemaphore target) {
            this.target = target;
        }

        @Override
        public void lock() throws InterruptedException {
            id = target.acquire(LEASE_SECONDS, SECONDS);
        }

        @Override
        public void unlock() {
            target.release(id);
        }

        @Override
        public CompletionStage<Void> lockAsync(long owner) {
            return target.acquireAsync(LEASE_SECONDS, SECONDS).thenAccept(granted -> id = granted);
        }

        @Override
        public CompletionStage<Void> unlockAsync(long owner) {
            return target.releaseAsync(id);
        }
    }
}
