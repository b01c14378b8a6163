package ferrisson.peer;

import java.util.HashMap;
import java.util.Map;
import java.util.function.Function;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreMutex;

/** Curator's objects, by the word that a request starts with. */
final class CuratorRecipes {
    private CuratorRecipes() {}

    static Map<String, Commands> of(CuratorFramework curator, Commands bench) {
        // A downgrade needs both sides of one object.
        Map<String, InterProcessReadWriteLock> locks = new HashMap<>();
        Function<String, InterProcessReadWriteLock> sides =
                path -> locks.computeIfAbsent(path, p -> new InterProcessReadWriteLock(curator, p));
        return Map.of(
                "mutex", new MutexCommands(path -> new InterProcessMutex(curator, path)),
                "readLock", new MutexCommands(path -> sides.apply(path).readLock()),
                "writeLock", new MutexCommands(path -> sides.apply(path).writeLock()),
                "semaphoreMutex", new MutexCommands(path -> new InterProcessSemaphoreMutex(curator, path)),
                "semaphore", new CuratorSemaphoreCommands(curator),
                "bench", bench);
    }
}
