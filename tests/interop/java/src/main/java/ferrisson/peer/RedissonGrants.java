package ferrisson.peer;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import ferrisson.peer.FaultClient.Grant;
import ferrisson.peer.FaultClient.Terms;
import org.redisson.Redisson;
import org.redisson.api.RLock;
import org.redisson.api.RPermitExpirableSemaphore;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;

/** Redisson's objects, for the fault run. */
final class RedissonGrants implements FaultClient.Library {
    private final RedissonClient redisson;
    private final Terms terms;

    RedissonGrants(String url, Terms terms) {
        Config config = new Config();
        config.setLockWatchdogTimeout(terms.lease());
        // Redisson would take a permit again when it repeats a command whose reply was late.
        config.useSingleServer().setAddress(url).setConnectionMinimumIdleSize(2).setRetryAttempts(0);
        this.redisson = Redisson.create(config);
        this.terms = terms;
    }

    @Override
    public Grant take(String kind, String name, long serial, long wait, long lease) throws Exception {
        return switch (kind) {
            case "lock" -> lock(redisson.getLock(name), "exclusive", serial, wait, lease);
            case "fair" -> lock(redisson.getFairLock(name), "exclusive", serial, wait, lease);
            case "write" -> lock(redisson.getReadWriteLock(name).writeLock(), "exclusive", serial, wait, lease);
            case "read" -> lock(redisson.getReadWriteLock(name).readLock(), "read", serial, wait, lease);
            case "permits" -> permit(redisson.getPermitExpirableSemaphore(name), wait, lease);
            case "limiter" -> redisson.getRateLimiter(name).tryAcquire()
                    ? new Grant("rate/1/" + terms.rate(), terms.interval(), null)
                    : null;
            default -> throw Commands.unknown(kind);
        };
    }

    /** Each hold has an owner of its own, so that a late command meets no later hold. */
    private static Grant lock(RLock lock, String mode, long owner, long wait, long lease) throws Exception {
        boolean granted = lock.tryLockAsync(wait, lease, MILLISECONDS, owner).get();
        return granted ? new Grant(mode, lease, () -> lock.unlockAsync(owner).get()) : null;
    }

    private Grant permit(RPermitExpirableSemaphore semaphore, long wait, long lease) throws InterruptedException {
        String id = semaphore.tryAcquire(wait, lease, MILLISECONDS);
        return id == null ? null : new Grant("expirable/1/" + terms.permits(), lease, () -> semaphore.tryRelease(id));
    }
}
