package ferrisson.peer;

import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.function.Function;
import org.redisson.api.RBucket;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.client.codec.StringCodec;

/**
 * {@code raise KEY KIND LOCK THREADS TIMES_EACH} reads and writes in two commands, so only the lock keeps updates apart.
 */
record CounterCommands(RedissonClient redisson, Map<String, Function<String, RLock>> locks) implements Commands {
    @Override
    public Object run(String method, Words arguments) throws InterruptedException, ExecutionException {
        if (!method.equals("raise")) {
            throw Commands.unknown(method);
        }
        RBucket<String> counter = redisson.getBucket(arguments.text(), StringCodec.INSTANCE);
        RLock lock = locks.get(arguments.text()).apply(arguments.text());
        int threads = arguments.count();
        int timesEach = arguments.count();
        Threads.runAll(threads, thread -> {
            for (int time = 0; time < timesEach; time++) {
                lock.lock();
                try {
                    counter.set(Long.toString(Long.parseLong(counter.get()) + 1));
                } finally {
                    lock.unlock();
                }
            }
        });
        return DONE;
    }
}
