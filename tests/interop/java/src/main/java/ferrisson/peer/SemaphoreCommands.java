package ferrisson.peer;

import org.redisson.api.RSemaphore;
import org.redisson.api.RedissonClient;

/** The methods of {@link RSemaphore}. The first argument is its name. */
record SemaphoreCommands(RedissonClient redisson) implements Commands {
    @Override
    public Object run(String method, Words arguments) throws InterruptedException {
        RSemaphore semaphore = redisson.getSemaphore(arguments.text());
        return switch (method) {
            case "acquire" -> {
                semaphore.acquire(arguments.count());
                yield DONE;
            }
            case "release" -> {
                semaphore.release(arguments.count());
                yield DONE;
            }
            case "tryAcquire" -> semaphore.tryAcquire(arguments.count());
            case "trySetPermits" -> semaphore.trySetPermits(arguments.count());
            case "availablePermits" -> semaphore.availablePermits();
            default -> throw Commands.unknown(method);
        };
    }
}
