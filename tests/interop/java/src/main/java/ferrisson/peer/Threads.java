package ferrisson.peer;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;

final class Threads {
    private Threads() {}

    interface Body {
        void run(int number) throws InterruptedException;
    }

    /** Runs the body on that many new threads, each with its number, and passes on a failure. */
    static void runAll(int count, Body body) throws InterruptedException, ExecutionException {
        List<FutureTask<Void>> running = new ArrayList<>();
        for (int i = 0; i < count; i++) {
            int number = i;
            FutureTask<Void> task = new FutureTask<>(() -> {
                body.run(number);
                return null;
            });
            new Thread(task).start();
            running.add(task);
        }
        for (FutureTask<Void> task : running) {
            task.get();
        }
    }
}
