package ferrisson.peer;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;

/** The methods of Curator's {@link InterProcessMutex}. The first argument is its path. */
final class MutexCommands implements Commands {
    private final CuratorFramework curator;
    /** Only the object that acquired a lock can release it. */
    private final Map<String, InterProcessMutex> mutexes = new HashMap<>();

    MutexCommands(CuratorFramework curator) {
        this.curator = curator;
    }

    @Override
    public Object run(String method, Words arguments) throws Exception {
        InterProcessMutex mutex = mutexes.computeIfAbsent(arguments.text(), p -> new InterProcessMutex(curator, p));
        switch (method) {
            case "acquire" -> {
                if (arguments.hasMore()) {
                    return mutex.acquire(arguments.number(), MILLISECONDS);
                }
                mutex.acquire();
            }
            case "release" -> mutex.release();
            case "getParticipantNodes" -> {
                return mutex.getParticipantNodes().size();
            }
            case "raise" -> raise(mutex, Path.of(arguments.text()), arguments.count());
            default -> throw Commands.unknown(method);
        }
        return DONE;
    }

    /** Reads and writes a number in a file, so only the lock keeps updates apart. */
    private static void raise(InterProcessMutex mutex, Path counter, int times) throws Exception {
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
