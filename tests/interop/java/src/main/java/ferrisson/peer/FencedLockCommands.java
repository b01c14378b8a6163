package ferrisson.peer;

import org.redisson.api.RedissonClient;

/** The methods of a fenced lock. The first argument is its name. */
record FencedLockCommands(RedissonClient redisson) implements Commands {
    @Override
    public Object run(String method, Words arguments) throws InterruptedException {
        return switch (method) {
            case "lockAndGetToken" -> redisson.getFencedLock(arguments.text()).lockAndGetToken();
            case "getToken" -> redisson.getFencedLock(arguments.text()).getToken();
            default -> new LockCommands(redisson::getFencedLock).run(method, arguments);
        };
    }
}
