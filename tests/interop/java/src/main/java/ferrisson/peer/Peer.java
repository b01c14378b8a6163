package ferrisson.peer;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.ExponentialBackoffRetry;

/**
 * A Java client that is steered through standard input: {@code Peer URL}. The URL picks Redisson or Curator.
 * Several, with spaces between them, make a peer that only runs the benchmark, on Redisson's RedLock.
 *
 * <p>A request is one line: a kind of object, a method and its arguments, with tabs between them. A reply is one line:
 * {@code ok} or {@code error}, a tab, and the value or the exception. The first reply comes unasked, once the client is
 * connected. One thread runs all requests in order, so it is the owner of the locks that they take.
 */
public final class Peer {
    private static final String ZOOKEEPER = "zookeeper://";

    private Peer() {}

    public static void main(String[] args) {
        PrintStream replies = new PrintStream(System.out, true, UTF_8);
        // Whatever else is printed must not pass for a reply.
        System.setOut(System.err);
        try {
            serve(objects(args[0]), replies);
        } catch (InterruptedException | RuntimeException failure) {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
        // The parent has gone. A request may be blocked on a lock, so nothing is waited for.
        Runtime.getRuntime().halt(0);
    }

    private static Map<String, Commands> objects(String url) throws InterruptedException {
        if (url.contains(" ")) {
            return Map.of("bench", RedissonBench.onRedLock(url.split(" ")));
        }
        return url.startsWith(ZOOKEEPER) ? curatorObjects(url) : RedissonObjects.of(Redissons.connect(url));
    }

    /** The URL's chroot becomes the namespace, which Curator creates if it is missing. */
    private static Map<String, Commands> curatorObjects(String url) throws InterruptedException {
        String[] hostsAndRoot = url.substring(ZOOKEEPER.length()).split("/", 2);
        CuratorFramework curator = CuratorFrameworkFactory.builder()
                .connectString(hostsAndRoot[0])
                .namespace(hostsAndRoot.length > 1 ? hostsAndRoot[1] : null)
                .retryPolicy(new ExponentialBackoffRetry(1000, 3))
                .build();
        curator.start();
        if (!curator.blockUntilConnected(30, TimeUnit.SECONDS)) {
            throw new IllegalStateException("no connection to " + url);
        }
        Function<String, BenchLock> benchLock =
                name -> new BenchLock.OfCurator(new InterProcessMutex(curator, "/curator" + name));
        return CuratorRecipes.of(curator, new BenchCommands(benchLock));
    }

    private static void serve(Map<String, Commands> objects, PrintStream replies) {
        replies.println("ok\tready");
        ExecutorService owner = Executors.newSingleThreadExecutor();
        new BufferedReader(new InputStreamReader(System.in, UTF_8))
                .lines()
                .forEach(line -> owner.execute(() -> replies.println(answer(objects, new Words(line)))));
    }

    private static String answer(Map<String, Commands> objects, Words request) {
        try {
            String kind = request.text();
            Commands commands = objects.get(kind);
            if (commands == null) {
                throw Commands.unknown(kind);
            }
            return "ok\t" + commands.run(request.text(), request);
        } catch (Throwable failure) {
            return "error\t" + failure.toString().replace('\n', ' ');
        }
    }
}
