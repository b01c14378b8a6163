package ferrisson.peer;

import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/**
 * More owners. {@code start THREAD REQUEST} gives a request to the thread of that name, and returns at once. {@code
 * isDone THREAD} and {@code join THREAD} are about its latest request.
 */
final class ThreadCommands implements Commands {
    private final Map<String, Commands> objects;
    private final Map<String, ExecutorService> threads = new HashMap<>();
    private final Map<String, Future<Object>> latest = new HashMap<>();

    ThreadCommands(Map<String, Commands> objects) {
        this.objects = objects;
    }

    @Override
    public Object run(String method, Words arguments) throws InterruptedException, ExecutionException {
        String name = arguments.text();
        return switch (method) {
            case "start" -> {
                ExecutorService thread = threads.computeIfAbsent(name, absent -> Executors.newSingleThreadExecutor());
                latest.put(name, thread.submit(() -> objects.get(arguments.text()).run(arguments.text(), arguments)));
                yield DONE;
            }
            case "isDone" -> latest.get(name).isDone();
            case "join" -> latest.get(name).get();
            default -> throw Commands.unknown(method);
        };
    }
}
