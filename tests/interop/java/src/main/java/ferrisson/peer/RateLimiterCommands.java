package ferrisson.peer;

import java.time.Duration;
import org.redisson.api.RRateLimiter;
import org.redisson.api.RateLimiterConfig;
import org.redisson.api.RateType;
import org.redisson.api.RedissonClient;

/** The methods of {@link RRateLimiter}. The first argument is its name. */
record RateLimiterCommands(RedissonClient redisson) implements Commands {
    @Override
    public Object run(String method, Words arguments) {
        RRateLimiter limiter = redisson.getRateLimiter(arguments.text());
        return switch (method) {
            case "acquire" -> {
                limiter.acquire(arguments.number());
                yield DONE;
            }
            case "tryAcquire" -> limiter.tryAcquire(arguments.number());
            case "trySetRate" -> limiter.trySetRate(
                    RateType.valueOf(arguments.text()), arguments.number(), Duration.ofMillis(arguments.number()));
            case "getConfig" -> {
                RateLimiterConfig config = limiter.getConfig();
                yield config.getRateType() + " " + config.getRate() + " " + config.getRateInterval();
            }
            case "release" -> {
                limiter.release(arguments.number());
                yield DONE;
            }
            case "remainTimeToLive" -> limiter.remainTimeToLive();
            case "availablePermits" -> limiter.availablePermits();
            default -> throw Commands.unknown(method);
        };
    }
}
