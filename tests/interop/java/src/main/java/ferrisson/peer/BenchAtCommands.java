package ferrisson.peer;

import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ExecutionException;

/** Runs a round on another Redis, whose URL is the first argument, so that one warm JVM serves both. */
final class BenchAtCommands implements Commands {
    private final Map<String, BenchCommands> byUrl = new HashMap<>();

    /** The method {@code connect} takes the time to do so out of the first round. */
    @Override
    public Object run(String method, Words arguments) throws IOException, InterruptedException, ExecutionException {
        BenchCommands bench = byUrl.computeIfAbsent(
                arguments.text(), url -> new BenchCommands(new RedissonBench(Redissons.connect(url))));
        return method.equals("connect") ? DONE : bench.run(method, arguments);
    }
}
