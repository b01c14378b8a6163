package ferrisson.peer;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.Arrays;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.config.ClusterServersConfig;
import org.redisson.config.Config;
import org.redisson.config.ShardedSubscriptionMode;

/**
 * Makes Redisson clients from a URL and the system properties {@code peer.sharded}, {@code peer.prefix}, {@code
 * peer.watchdog}, {@code peer.database} and {@code peer.fullPools}, which leaves a cluster's pools at their default
 * size.
 */
final class Redissons {
    private static final String CLUSTER = "redis-cluster://";

    private Redissons() {}

    static RedissonClient connect(String url) {
        Config config = new Config();
        config.setLockWatchdogTimeout(Long.getLong("peer.watchdog", config.getLockWatchdogTimeout()));
        Object servers = url.startsWith(CLUSTER)
                ? useCluster(config, url)
                : config.useSingleServer().setAddress(url).setDatabase(Integer.getInteger("peer.database", 0));
        String prefix = System.getProperty("peer.prefix");
        if (prefix != null) {
            setPrefix(servers, prefix);
        }
        return Redisson.create(config);
    }

    private static ClusterServersConfig useCluster(Config config, String url) {
        ClusterServersConfig cluster = config.useClusterServers();
        for (String node : url.substring(CLUSTER.length()).split(",")) {
            cluster.addNodeAddress("redis://" + node);
        }
        if (!Boolean.getBoolean("peer.fullPools")) {
            cluster.setMasterConnectionMinimumIdleSize(1).setSlaveConnectionMinimumIdleSize(1);
        }
        cluster.setShardedSubscriptionMode(ShardedSubscriptionMode.valueOf(System.getProperty("peer.sharded", "AUTO")));
        return cluster;
    }

    /** By reflection, since {@code NameMapper} is in another package in each major version. */
    private static void setPrefix(Object servers, String prefix) {
        Method setter = Arrays.stream(servers.getClass().getMethods())
                .filter(method -> method.getName().equals("setNameMapper"))
                .findAny()
                .orElseThrow();
        InvocationHandler mapper = (self, method, arguments) -> switch (method.getName()) {
            case "map" -> prefix + arguments[0];
            case "unmap" -> ((String) arguments[0]).substring(prefix.length());
            default -> method.invoke(prefix, arguments);
        };
        try {
            ClassLoader loader = Redissons.class.getClassLoader();
            setter.invoke(servers, Proxy.newProxyInstance(loader, setter.getParameterTypes(), mapper));
        } catch (ReflectiveOperationException failure) {
            throw new IllegalStateException(failure);
        }
    }
}
