package ferrisson.peer;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import org.redisson.api.RPermitExpirableSemaphore;
import org.redisson.api.RedissonClient;

/** The methods of {@link RPermitExpirableSemaphore}. The first argument is its name. */
record PermitCommands(RedissonClient redisson) implements Commands {
    @Override
    public Object run(String method, Words arguments) throws InterruptedException {
        RPermitExpirableSemaphore semaphore = redisson.getPermitExpirableSemaphore(arguments.text());
        return switch (method) {
            case "acquire" ->
                arguments.hasMore() ? semaphore.acquire(arguments.number(), MILLISECONDS) : semaphore.acquire();
            case "tryAcquire" -> semaphore.tryAcquire();
            case "tryRelease" -> semaphore.tryRelease(arguments.text());
            case "updateLeaseTime" -> semaphore.updateLeaseTime(arguments.text(), arguments.number(), MILLISECONDS);
            case "getLeaseTime" -> semaphore.getLeaseTime(arguments.text());
            case "trySetPermits" -> semaphore.trySetPermits(arguments.count());
            case "availablePermits" -> semaphore.availablePermits();
            case "getPermits" -> semaphore.getPermits();
            default -> throw Commands.unknown(method);
        };
    }
}
