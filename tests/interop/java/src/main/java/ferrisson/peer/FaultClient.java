package ferrisson.peer;

import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;

/**
 * A client of the fault run, which writes the same history as the Rust ones: {@code FaultClient URL FOLDER NUMBER SEED
 * LEASE TIMEOUT INTERVAL PERMITS RATE KIND=NAME...}, with times in milliseconds. It works until it is killed, or its input
 * ends.
 *
 * <p>Neither library says for how long a hold is valid. So each call has a lease, counted from before the call.
 */
public final class FaultClient {
    private static final int THREADS = 4;

    /** What the run's settings are. */
    record Terms(int lease, int timeout, int interval, int permits, int rate) {}

    /** A grant, which is good for {@code millis} from before its call. Its mode is the history's word for it. */
    record Grant(String mode, long millis, AutoCloseable release) {}

    /** One library's objects. */
    interface Library {
        /** Null if the object stayed busy, or this library has none of its kind. */
        Grant take(String kind, String name, long serial, long waitMillis, long leaseMillis) throws Exception;
    }

    private final Library library;
    private final Terms terms;
    private final List<String> objects;
    private final OutputStream history;
    private final String number;
    private final AtomicLong serials = new AtomicLong();

    private FaultClient(String[] args) throws IOException {
        int[] values = Arrays.stream(args, 4, 9).mapToInt(Integer::parseInt).toArray();
        terms = new Terms(values[0], values[1], values[2], values[3], values[4]);
        library = args[0].startsWith("zookeeper://") ? new CuratorGrants(args[0], terms) : new RedissonGrants(args[0], terms);
        objects = List.of(args).subList(9, args.length);
        number = args[2];
        history = new FileOutputStream(Path.of(args[1], number + ".history").toFile(), true);
    }

    public static void main(String[] args) throws IOException {
        Thread input = new Thread(FaultClient::haltWhenInputEnds);
        input.start();
        Random seeds = new Random(Long.parseLong(args[3]));
        while (true) {
            try {
                FaultClient client = new FaultClient(args);
                for (int index = 0; index < THREADS; index++) {
                    Random random = new Random(seeds.nextLong());
                    new Thread(() -> client.work(random)).start();
                }
                return;
            } catch (RuntimeException unreachable) {
                System.err.println(unreachable);
                pause(200);
            }
        }
    }

    private static void haltWhenInputEnds() {
        try {
            System.in.transferTo(OutputStream.nullOutputStream());
        } catch (IOException ended) {
            System.err.println(ended);
        }
        Runtime.getRuntime().halt(0);
    }

    private void work(Random random) {
        while (true) {
            try {
                useAnObject(random);
            } catch (Exception failure) {
                System.err.println(failure);
            }
            pause(random.nextInt(60));
        }
    }

    private void useAnObject(Random random) throws Exception {
        String[] object = objects.get(random.nextInt(objects.size())).split("=", 2);
        long serial = serials.incrementAndGet();
        long work = random.nextInt(10) == 0 ? random.nextInt(terms.lease() / 4) : 1;
        long began = System.nanoTime();
        Grant grant = library.take(object[0], object[1], serial, random.nextInt(terms.lease() / 10), terms.lease() / 3);
        if (grant == null) {
            return;
        }
        long validUntil = began + TimeUnit.MILLISECONDS.toNanos(grant.millis()) * 9 / 10;
        String hold = " " + number + " held " + object[1] + " " + serial + " " + grant.mode() + "\n";
        long entered = System.nanoTime();
        if (entered < validUntil) {
            record(entered + hold);
            // What is never released is in use to the end.
            if (grant.release() != null) {
                pause(work);
            }
            record((grant.release() == null ? validUntil : Math.min(System.nanoTime(), validUntil)) + hold);
        }
        if (grant.release() != null) {
            grant.release().close();
        }
    }

    private void record(String line) throws IOException {
        history.write(line.getBytes(StandardCharsets.UTF_8));
    }

    private static void pause(long millis) {
        try {
            Thread.sleep(millis);
        } catch (InterruptedException interrupted) {
            throw new IllegalStateException(interrupted);
        }
    }
}
