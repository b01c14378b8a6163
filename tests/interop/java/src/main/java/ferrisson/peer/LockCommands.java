package ferrisson.peer;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.util.function.Function;
import org.redisson.api.RLock;

/** The methods of any {@link RLock}. The first argument is its name. */
record LockCommands(Function<String, RLock> lockNamed) implements Commands {
    @Override
    public Object run(String method, Words arguments) throws InterruptedException {
        RLock lock = lockNamed.apply(arguments.text());
        return switch (method) {
            case "lock" -> {
                if (arguments.hasMore()) {
                    lock.lock(arguments.number(), MILLISECONDS);
                } else {
                    lock.lock();
                }
                yield DONE;
            }
            case "unlock" -> {
                lock.unlock();
                yield DONE;
            }
            case "tryLock" -> arguments.hasMore() ? lock.tryLock(arguments.number(), MILLISECONDS) : lock.tryLock();
            case "forceUnlock" -> lock.forceUnlock();
            case "isLocked" -> lock.isLocked();
            case "isHeldByCurrentThread" -> lock.isHeldByCurrentThread();
            case "getHoldCount" -> lock.getHoldCount();
            case "remainTimeToLive" -> lock.remainTimeToLive();
            default -> throw Commands.unknown(method);
        };
    }
}
