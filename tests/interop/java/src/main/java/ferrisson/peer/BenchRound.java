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
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import java.util.stream.LongStream;

/** One round of the benchmark. The twin of its cycle.rs, with the request and the reply of its round.rs. */
final class BenchRound {
    private static final int WRITE_EVERY = 10;
    private static final long USUAL_LEAD_IN_NANOS = 250_000_000;
    private static final long SHORTEST_PAUSE_NANOS = 10_000_000;
    private static final long LONGEST_PAUSE_NANOS = 50_000_000;

    private final Occupancy occupancy;
    private final boolean hasWriters;
    private final int capacity;
    private final List<Task> tasks = new ArrayList<>();
    private final long opens;
    private final long closes;
    private final long lingerEveryNanos;
    private final long lingerNanos;
    private final long workNanos;
    private final AtomicLong nextLinger;

    BenchRound(Words words, BenchLock.Library library) throws IOException {
        occupancy = new Occupancy(Path.of(words.text()));
        String prefix = words.text();
        int taskCount = words.count();
        int names = words.count();
        String object = words.text();
        hasWriters = object.equals("ReadWrite");
        capacity = words.count();
        Instant opensAt = Instant.EPOCH.plus(words.number(), ChronoUnit.MICROS);
        opens = System.nanoTime() + Duration.between(Instant.now(), opensAt).toNanos();
        closes = opens + words.number() * 1000;
        lingerEveryNanos = words.number() * 1000;
        lingerNanos = words.number() * 1000;
        workNanos = words.number() * 1000;
        nextLinger = new AtomicLong(opens);
        for (int id = 0; id < taskCount; id++) {
            int name = id % names;
            tasks.add(new Task(id, name, library.open(object, prefix + name, capacity)));
        }
    }

    String onThreads() throws InterruptedException, ExecutionException {
        // Beside threads that are at work already, thousands more would not start before the round opens. So a long
        // lead-in begins with a pause, which each thread times by itself: a latch would wake them one after another.
        long now = System.nanoTime();
        long start = now + (opens - now - USUAL_LEAD_IN_NANOS) / 2;
        Threads.runAll(tasks.size(), id -> {
            NANOSECONDS.sleep(start - System.nanoTime());
            tasks.get(id).cycleBlocking();
        });
        return tally();
    }

    String withAsyncCalls() throws InterruptedException, ExecutionException {
        tasks.forEach(Task::cycleAsync);
        for (Task task : tasks) {
            task.finished.get();
        }
        return tally();
    }

    String asWaiter() throws InterruptedException {
        NANOSECONDS.sleep(opens - System.nanoTime());
        tasks.get(0).askWithPauses();
        return tally();
    }

    private void work() {
        if (workNanos == 0) {
            return;
        }
        long began = System.nanoTime();
        while (System.nanoTime() - began < workNanos) {
            Thread.onSpinWait();
        }
    }

    /** For how many nanoseconds a holder whose cycle began then stays inside, if that is positive. */
    private long linger(long began) {
        if (capacity == 1) {
            return claimLinger(began) ? lingerNanos : 0;
        }
        long openFor = System.nanoTime() - opens;
        return openFor < 0 ? 0 : lingerNanos - openFor % lingerEveryNanos;
    }

    private boolean claimLinger(long now) {
        long due = nextLinger.get();
        return now - due >= 0 && nextLinger.compareAndSet(due, now + lingerEveryNanos);
    }

    private String tally() {
        StringBuilder reply = new StringBuilder();
        reply.append(tasks.stream().mapToLong(task -> task.cycles).sum());
        reply.append(' ').append(tasks.stream().mapToLong(task -> task.overlaps).sum());
        tasks.stream()
                .flatMap(task -> task.latencyMicros.build().boxed())
                .collect(Collectors.groupingBy(micros -> micros, Collectors.counting()))
                .forEach((micros, count) -> reply.append(' ').append(micros).append(' ').append(count));
        return reply.toString();
    }

    private final class Task {
        private final long id;
        private final int name;
        private final BenchLock whole;
        private final CompletableFuture<Void> finished = new CompletableFuture<>();
        private final LongStream.Builder latencyMicros = LongStream.builder();
        private long began = System.nanoTime();
        private long turn;
        private BenchLock lock;
        private long size;
        private long cycles;
        private long overlaps;

        Task(long id, int name, BenchLock whole) {
            this.id = id;
            this.name = name;
            this.whole = whole;
            turn = id;
        }

        void cycleBlocking() throws InterruptedException {
            began = System.nanoTime();
            do {
                chooseSide();
                lock.lock();
                enter();
                work();
                LockSupport.parkNanos(linger(began));
                occupancy.leave(name, size);
                lock.unlock();
            } while (recordCycle());
        }

        /** Times only the lock, and always lingers. Pauses vary, so that they keep step with nothing in the rival. */
        void askWithPauses() throws InterruptedException {
            chooseSide();
            do {
                long asked = System.nanoTime();
                lock.lock();
                latencyMicros.add((System.nanoTime() - asked) / 1000);
                enter();
                NANOSECONDS.sleep(lingerNanos);
                occupancy.leave(name, size);
                lock.unlock();
                cycles++;
                NANOSECONDS.sleep(ThreadLocalRandom.current().nextLong(SHORTEST_PAUSE_NANOS, LONGEST_PAUSE_NANOS));
            } while (System.nanoTime() - closes < 0);
        }

        void cycleAsync() {
            chooseSide();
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
            work();
            long nanos = linger(began);
            if (nanos <= 0) {
                return leaveAndUnlock();
            }
            return new CompletableFuture<Void>()
                    .completeOnTimeout(null, nanos, NANOSECONDS)
                    .thenCompose(held -> leaveAndUnlock());
        }

        private CompletionStage<Void> leaveAndUnlock() {
            occupancy.leave(name, size);
            return lock.unlockAsync(id);
        }

        private void chooseSide() {
            boolean writes = hasWriters && ++turn % WRITE_EVERY == 0;
            lock = writes ? whole : whole.readSide();
            size = writes ? capacity : 1;
        }

        private void enter() {
            if (occupancy.enter(name, size) > capacity) {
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
