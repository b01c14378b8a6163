package ferrisson.peer;

import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Path;

/** How many holders are inside each lock, in all processes: the twin of the benchmark's occupancy.rs. */
final class Occupancy {
    private static final int SLOT_BYTES = 64;
    private static final VarHandle WORD = MethodHandles.byteBufferViewVarHandle(long[].class, ByteOrder.nativeOrder());

    private final ByteBuffer slots;

    Occupancy(Path path) throws IOException {
        try (FileChannel file = FileChannel.open(path, READ, WRITE)) {
            slots = file.map(FileChannel.MapMode.READ_WRITE, 0, file.size());
        }
    }

    /** Takes up that many places, and returns how many are taken now. */
    long enter(int name, long size) {
        return (long) WORD.getAndAdd(slots, name * SLOT_BYTES, size) + size;
    }

    void leave(int name, long size) {
        WORD.getAndAdd(slots, name * SLOT_BYTES, -size);
    }
}
