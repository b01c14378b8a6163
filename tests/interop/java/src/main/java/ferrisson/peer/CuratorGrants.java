package ferrisson.peer;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import ferrisson.peer.FaultClient.Grant;
import ferrisson.peer.FaultClient.Terms;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.retry.ExponentialBackoffRetry;

/** Curator's locks, for the fault run. A session lasts longer than the lease of a call, so that holds here too. */
final class CuratorGrants implements FaultClient.Library {
    private final CuratorFramework curator;

    CuratorGrants(String url, Terms terms) {
        curator = CuratorFrameworkFactory.builder()
                .connectString(url.substring("zookeeper://".length()))
                .sessionTimeoutMs(terms.lease())
                .connectionTimeoutMs(terms.timeout())
                .retryPolicy(new ExponentialBackoffRetry(100, 3))
                .build();
        curator.start();
    }

    @Override
    public Grant take(String kind, String name, long serial, long wait, long lease) throws Exception {
        String path = "/ferrisson-names/" + name.replace("{", "%7B").replace("}", "%7D");
        InterProcessMutex mutex = switch (kind) {
            case "lock", "fair" -> new InterProcessMutex(curator, path);
            case "write" -> new InterProcessReadWriteLock(curator, path).writeLock();
            case "read" -> new InterProcessReadWriteLock(curator, path).readLock();
            default -> null;
        };
        boolean granted = mutex != null && mutex.acquire(wait, MILLISECONDS);
        return granted ? new Grant(kind.equals("read") ? "read" : "exclusive", lease, mutex::release) : null;
    }
}
