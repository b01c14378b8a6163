package ferrisson.peer;

import java.io.IOException;
import java.util.concurrent.ExecutionException;
import java.util.function.Function;

/** Runs a round of the benchmark, on {@code threads} or with {@code async} calls. */
record BenchCommands(Function<String, BenchLock> lockNamed) implements Commands {
    @Override
    public Object run(String method, Words arguments) throws IOException, InterruptedException, ExecutionException {
        return switch (method) {
            case "threads" -> new BenchRound(arguments, lockNamed).onThreads();
            case "async" -> new BenchRound(arguments, lockNamed).withAsyncCalls();
            default -> throw Commands.unknown(method);
        };
    }
}
