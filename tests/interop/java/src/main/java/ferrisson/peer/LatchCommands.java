package ferrisson.peer;

import org.redisson.api.RCountDownLatch;
import org.redisson.api.RedissonClient;

/** The methods of {@link RCountDownLatch}. The first argument is its name. */
record LatchCommands(RedissonClient redisson) implements Commands {
    @Override
    public Object run(String method, Words arguments) throws InterruptedException {
        RCountDownLatch latch = redisson.getCountDownLatch(arguments.text());
        return switch (method) {
            case "await" -> {
                latch.await();
                yield DONE;
            }
            case "countDown" -> {
                latch.countDown();
                yield DONE;
            }
            case "trySetCount" -> latch.trySetCount(arguments.number());
            case "getCount" -> latch.getCount();
            default -> throw Commands.unknown(method);
        };
    }
}
