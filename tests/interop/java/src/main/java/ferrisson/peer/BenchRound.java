package ferrisson.peer;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;
import java.util.stream.LongStream;

/** One round of the benchmark. The twin of its cycle.rs, with the request and the reply of its round.rs. */
final class BenchRound {
    private final Occupancy occupancy;
    private final List<Task> tasks = new ArrayList<>();
    private final long opens;
    private final long closes;
    private final long lingerEveryNanos;
    private final long lingerNanos;
    private final AtomicLong nextLinger;

    BenchRound(Words words, Function<String, BenchLock> lockNamed) throws IOException {
        occupancy = new Occupancy(Path.of(words.text()));
        String prefix = words.text();
        int taskCount = words.count();
        int names = words.count();
        Instant opensAt = Instant.EPOCH.plus(words.number(), ChronoUnit.MICROS);
        opens = System.nanoTime() + Duration.between(Instant.now(), opensAt).toNanos();
        closes = opens + words.number() * 1000;
        lingerEveryNanos = words.number() * 1000;
        lingerNanos = words.number() * 1000;
        nextLinger = new AtomicLong(opens);
        for (int id = 0; id < taskCount; id++) {
            int name = id % names;
            tasks.add(new Task(id, name, lockNamed.apply(prefix + name)));
        }
    }

    String onThreads() throws InterruptedException, ExecutionException {
        Threads.runAll(tasks.size(), id -> tasks.get(id).cycleBlocking());
        return tally();
    }

    String withAsyncCalls() throws InterruptedException, ExecutionException {
        tasks.forEach(Task::cycleAsync);
        for (Task task : tasks) {
            task.finished.get();
        }
        return tally();
    }

    private boolean claimLinger(long now) {
        long due = nextLinger.get();
        return now - due >= 0 && nextLinger.compareAndSet(due, now + lingerEveryNanos);
    }

    private String tally() {
        StringBuilder reply = new StringBuilder();
        reply.append(tasks.stream().mapToLong(task -> task.cycles).sum());
        reply.append(' ').append(tasks.stream().mapToLong(task -> task.overlaps).sum());
        for (Task task : tasks) {
            task.latencyMicros.build().forEach(micros -> reply.append(' ').append(micros));
        }
        return reply.toString();
    }

    private final class Task {
        private final long id;
        private final int name;
        private final BenchLock lock;
        private final CompletableFuture<Void> finished = new CompletableFuture<>();
        private final LongStream.Builder latencyMicros = LongStream.builder();
        private long began = System.nanoTime();
        private long cycles;
        private long overlaps;

        Task(long id, int name, BenchLock lock) {
            this.id = id;
            this.name = name;
            this.lock = lock;
        }

        void cycleBlocking() {
            do {
                lock.lock();
                enter();
                if (claimLinger(began)) {
                    LockSupport.parkNanos(lingerNanos);
                }
                occupancy.leave(name);
                lock.unlock();
            } while (recordCycle());
        }

        void cycleAsync() {
            lock.lockAsync(id).thenCompose(granted -> holdAndUnlock()).whenComplete((unlocked, failure) -> {
                if (failure != null) {
                    finished.completeExceptionally(failure);
                } else if (recordCycle()) {
                    cycleAsync();
                } else {
                    finished.complete(null);
                }
            });
        }

        private CompletionStage<Void> holdAndUnlock() {
            enter();
            if (!claimLinger(began)) {
                return leaveAndUnlock();
            }
            return new CompletableFuture<Void>()
                    .completeOnTimeout(null, lingerNanos, NANOSECONDS)
                    .thenCompose(held -> leaveAndUnlock());
        }

        private CompletionStage<Void> leaveAndUnlock() {
            occupancy.leave(name);
            return lock.unlockAsync(id);
        }

        private void enter() {
            if (!occupancy.enter(name)) {
                overlaps++;
            }
        }

        /** Returns whether to go on. */
        private boolean recordCycle() {
            long now = System.nanoTime();
            boolean inTime = now - closes < 0;
            if (now - opens >= 0) {
                latencyMicros.add((now - began) / 1000);
                cycles += inTime ? 1 : 0;
            }
            began = now;
            return inTime;
        }
    }
}
