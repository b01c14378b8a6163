package ferrisson.peer;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Function;
import org.apache.curator.framework.recipes.locks.InterProcessLock;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;

/** The methods of an {@link InterProcessLock} of Curator's. The first argument is its path. */
final class MutexCommands implements Commands {
    private final Function<String, InterProcessLock> recipe;
    /** Only the object that acquired a lock can release it. */
    private final Map<String, InterProcessLock> mutexes = new HashMap<>();

    MutexCommands(Function<String, InterProcessLock> recipe) {
        this.recipe = recipe;
    }

    @Override
    public Object run(String method, Words arguments) throws Exception {
        InterProcessLock mutex = mutexes.computeIfAbsent(arguments.text(), recipe);
        switch (method) {
            case "acquire" -> {
                if (arguments.hasMore()) {
                    return mutex.acquire(arguments.number(), MILLISECONDS);
                }
                mutex.acquire();
            }
            case "release" -> mutex.release();
            case "getParticipantNodes" -> {
                return ((InterProcessMutex) mutex).getParticipantNodes().size();
            }
            case "raise" -> raise(mutex, Path.of(arguments.text()), arguments.count());
            default -> throw Commands.unknown(method);
        }
        return DONE;
    }

    /** Reads and writes a number in a file, so only the lock keeps updates apart. */
    private static void raise(InterProcessLock mutex, Path counter, int times) throws Exception {
        for (int time = 0; time < times; time++) {
            mutex.acquire();
            try {
                Files.writeString(counter, Long.toString(Long.parseLong(Files.readString(counter)) + 1));
            } finally {
                mutex.release();
            }
        }
    }
}
