package ferrisson.peer;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.Map;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreV2;
import org.apache.curator.framework.recipes.locks.Lease;
import org.apache.curator.framework.recipes.shared.SharedCount;

/** The methods of Curator's {@link InterProcessSemaphoreV2} and of its maximum. The first argument is its path. */
final class CuratorSemaphoreCommands implements Commands {
    private record Opened(SharedCount maximum, InterProcessSemaphoreV2 semaphore, Deque<Lease> leases) {}

    private final CuratorFramework curator;
    private final Map<String, Opened> semaphores = new HashMap<>();

    CuratorSemaphoreCommands(CuratorFramework curator) {
        this.curator = curator;
    }

    @Override
    public Object run(String method, Words arguments) throws Exception {
        Opened opened = open(arguments.text());
        switch (method) {
            case "acquire" -> {
                if (arguments.hasMore()) {
                    Lease lease = opened.semaphore().acquire(arguments.number(), MILLISECONDS);
                    return lease != null && opened.leases().add(lease);
                }
                opened.leases().add(opened.semaphore().acquire());
            }
            case "returnLease" -> opened.leases().remove().close();
            case "getNodeName" -> {
                return opened.leases().element().getNodeName();
            }
            case "getCount" -> {
                return opened.maximum().getCount();
            }
            case "setCount" -> opened.maximum().setCount(arguments.count());
            case "visit" -> visit(opened.semaphore(), Path.of(arguments.text()), arguments.count());
            default -> throw Commands.unknown(method);
        }
        return DONE;
    }

    private Opened open(String path) throws Exception {
        if (!semaphores.containsKey(path)) {
            SharedCount maximum = new SharedCount(curator, path + "/permits", 0);
            maximum.start();
            InterProcessSemaphoreV2 semaphore = new InterProcessSemaphoreV2(curator, path, maximum);
            semaphores.put(path, new Opened(maximum, semaphore, new ArrayDeque<>()));
        }
        return semaphores.get(path);
    }

    /** Takes one of two seats, each a file in the room, and throws if neither is free. */
    private static void visit(InterProcessSemaphoreV2 semaphore, Path room, int times) throws Exception {
        for (int time = 0; time < times; time++) {
            Lease lease = semaphore.acquire();
            Path seat;
            try {
                seat = Files.createFile(room.resolve("0"));
            } catch (FileAlreadyExistsException taken) {
                seat = Files.createFile(room.resolve("1"));
            }
            Thread.sleep(5);
            Files.delete(seat);
            lease.close();
        }
    }
}
