package ferrisson.peer;

import java.io.IOException;
import org.redisson.config.BaseConfig;
import org.redisson.config.Config;
import org.redisson.config.ShardedSubscriptionMode;

/**
 * {@code toYAML DEPLOYMENT ADDRESS ADDRESS} gives a config file, with tabs for its line ends. It has database 2 but for
 * a cluster, a login, a watchdog timeout of 45 s and a response timeout of 7 s.
 */
final class ConfigCommands implements Commands {
    @Override
    @SuppressWarnings("deprecation") // Redisson 3 has no other place for a login.
    public Object run(String method, Words arguments) throws IOException {
        if (!method.equals("toYAML")) {
            throw Commands.unknown(method);
        }
        Config config = new Config().setLockWatchdogTimeout(45_000);
        BaseConfig<?> servers = use(config, arguments.text(), arguments.text(), arguments.text());
        servers.setTimeout(7000).setUsername("app").setPassword("p@ss: #1");
        return config.toYAML().replace('\n', '\t');
    }

    private static BaseConfig<?> use(Config config, String deployment, String first, String second) {
        return switch (deployment) {
            case "single" -> config.useSingleServer().setAddress(first).setDatabase(2);
            case "masterSlave" -> config.useMasterSlaveServers()
                    .setMasterAddress(first)
                    .addSlaveAddress(second)
                    .setDatabase(2);
            case "replicated" -> config.useReplicatedServers().addNodeAddress(first, second).setDatabase(2);
            case "sentinel" -> config.useSentinelServers()
                    .addSentinelAddress(first, second)
                    .setMasterName("locks")
                    .setDatabase(2);
            case "cluster" -> config.useClusterServers()
                    .addNodeAddress(first, second)
                    .setShardedSubscriptionMode(ShardedSubscriptionMode.OFF);
            default -> throw Commands.unknown(deployment);
        };
    }
}
