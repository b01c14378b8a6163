package ferrisson.peer;

import java.io.IOException;
import java.util.concurrent.ExecutionException;
import java.util.function.Function;

/** Runs a round of the benchmark, on {@code threads}, with {@code async} calls, or as one {@code waiter}. */
record BenchCommands(BenchLock.Library library) implements Commands {
    /** For a library of which only the lock is measured. */
    BenchCommands(Function<String, BenchLock> lockNamed) {
        this((object, name, capacity) -> lockNamed.apply(name));
    }

    @Override
    public Object run(String method, Words arguments) throws IOException, InterruptedException, ExecutionException {
        return switch (method) {
            case "threads" -> new BenchRound(arguments, library).onThreads();
            case "async" -> new BenchRound(arguments, library).withAsyncCalls();
            case "waiter" -> new BenchRound(arguments, library).asWaiter();
            default -> throw Commands.unknown(method);
        };
    }
}
