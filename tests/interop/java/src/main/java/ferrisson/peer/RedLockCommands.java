package ferrisson.peer;

import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Function;
import org.redisson.RedissonRedLock;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;

/** {@link RedissonRedLock}. The first argument is its servers' URLs, with spaces between them; then its name. */
@SuppressWarnings("deprecation")
final class RedLockCommands implements Commands {
    private final Function<String, RedissonClient> connect;
    private final Map<String, RedissonClient> clients = new HashMap<>();

    RedLockCommands(Function<String, RedissonClient> connect) {
        this.connect = connect;
    }

    @Override
    public Object run(String method, Words arguments) throws InterruptedException {
        String[] urls = arguments.text().split(" ");
        return new LockCommands(name -> lock(urls, name)).run(method, arguments);
    }

    RLock lock(String[] urls, String name) {
        return new RedissonRedLock(Arrays.stream(urls)
                .map(url -> clients.computeIfAbsent(url, connect).getLock(name))
                .toArray(RLock[]::new));
    }
}
