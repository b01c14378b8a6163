package ferrisson.peer;

import static java.util.concurrent.TimeUnit.SECONDS;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import org.redisson.api.RLock;
import org.redisson.api.RPermitExpirableSemaphore;
import org.redisson.api.RRateLimiter;
import org.redisson.api.RReadWriteLock;
import org.redisson.api.RSemaphore;
import org.redisson.api.RateType;
import org.redisson.api.RedissonClient;
import org.redisson.client.codec.LongCodec;
import org.redisson.client.codec.StringCodec;

/** Redisson's objects in the benchmark. They get the same calls as ours do in its calls.rs. */
record RedissonBench(RedissonClient redisson) implements BenchLock.Library {
    private static final long LEASE_SECONDS = 30;
    private static final long WAIT_SECONDS = 3600;
    private static final long RATE = 1_000_000;
    private static final Duration RATE_INTERVAL = Duration.ofMillis(100);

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
            case "LeasedLock" -> new OfLeasedLock(redisson.getLock(name));
            case "LockedBucket" -> new BenchBuckets.Locked(
                    new OfLock(redisson.getLock(name), null), redisson.getBucket(name + ":count", LongCodec.INSTANCE));
            case "FairLock" -> new OfLock(redisson.getFairLock(name), null);
            case "ReadLock" -> new OfLock(redisson.getReadWriteLock(name).readLock(), null);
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
            case "RateLimiter" -> {
                RRateLimiter limiter = redisson.getRateLimiter(name);
                limiter.trySetRate(RateType.OVERALL, RATE, RATE_INTERVAL);
                yield new OfRateLimiter(limiter);
            }
            case "Bucket" -> BenchData.ofBucket(redisson.getBucket(name, StringCodec.INSTANCE));
            case "Map" -> BenchData.ofMap(redisson.getMap(name, StringCodec.INSTANCE));
            case "Queue" -> BenchData.ofQueue(redisson.getQueue(name, StringCodec.INSTANCE));
            case "BloomFilter" -> BenchData.ofBloomFilter(redisson.getBloomFilter(name, LongCodec.INSTANCE));
            default -> throw Commands.unknown(object);
        };
    }

    /** Only a write lock has {@code readers}. */
    private static class OfLock implements BenchLock {
        protected final RLock target;
        private final BenchLock readers;

        OfLock(RLock target, BenchLock readers) {
            this.target = target;
            this.readers = readers;
        }

        @Override
        public void lock() throws InterruptedException {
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

    private static final class OfLeasedLock extends OfLock {
        OfLeasedLock(RLock target) {
            super(target, null);
        }

        @Override
        public void lock() throws InterruptedException {
            expectGrant(target.tryLock(WAIT_SECONDS, LEASE_SECONDS, SECONDS));
        }

        @Override
        public CompletionStage<Void> lockAsync(long owner) {
            return target.tryLockAsync(WAIT_SECONDS, LEASE_SECONDS, SECONDS, owner)
                    .thenAccept(OfLeasedLock::expectGrant);
        }

        private static void expectGrant(boolean granted) {
            if (!granted) {
                throw new IllegalStateException("the lock stayed busy");
            }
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

    private record OfRateLimiter(RRateLimiter target) implements BenchLock {
        @Override
        public void lock() {
            target.acquire();
        }

        @Override
        public void unlock() {}

        @Override
        public CompletionStage<Void> lockAsync(long owner) {
            return target.acquireAsync();
        }

        @Override
        public CompletionStage<Void> unlockAsync(long owner) {
            return CompletableFuture.completedStage(null);
        }
    }

    private static final class OfPermits implements BenchLock {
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
