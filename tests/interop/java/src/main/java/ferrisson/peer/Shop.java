package ferrisson.peer;

import static ferrisson.peer.CodecSamples.list;

import java.io.Serializable;
import java.math.BigDecimal;
import java.util.Arrays;
import java.util.Date;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.UUID;

/** A service's own classes, with a field of each kind that Jackson treats differently. */
public final class Shop {
    private Shop() {}

    public enum State { PAID }

    public record Point(int x, int y) implements Serializable {}

    /** Equal to another of its class whose fields are equal. */
    public abstract static class Bean {
        abstract Object[] fields();

        @Override
        public boolean equals(Object other) {
            return other != null
                    && other.getClass() == getClass()
                    && Arrays.deepEquals(fields(), ((Bean) other).fields());
        }

        @Override
        public int hashCode() {
            return Arrays.deepHashCode(fields());
        }

        @Override
        public String toString() {
            return Arrays.deepToString(fields());
        }
    }

    public static class Line extends Bean {
        public String item;

        @Override
        Object[] fields() {
            return new Object[] {item};
        }
    }

    public static class Order extends Bean {
        public long id;
        public Long buyer;
        public Long coupon;
        public String note;
        public float weight;
        public State state;
        public UUID token;
        public byte[] raw;
        public Date created;
        public BigDecimal total;
        public Point point;
        public Bean gift;
        public List<Line> lines;
        public List<Long> related;
        public Set<String> tags;
        public TreeSet<String> sorted;
        public String[] names;
        public Map<Integer, Long> stock;
        public Object extra;
        public Map<String, Object> details;

        @Override
        Object[] fields() {
            return new Object[] {
                id, buyer, coupon, note, weight, state, token, raw, created, total, point, gift, lines, related, tags,
                sorted, names, stock, extra, details
            };
        }
    }

    static Line line(String item) {
        Line line = new Line();
        line.item = item;
        return line;
    }

    static Order order() {
        Order order = new Order();
        order.id = 7;
        order.buyer = 8L;
        order.coupon = 9L;
        order.weight = 0.1f;
        order.state = State.PAID;
        order.token = CodecSamples.ID;
        order.raw = new byte[] {1, 2, -1};
        order.created = new Date(1_709_210_096_789L);
        order.total = new BigDecimal("12345678901234567890.10");
        order.point = new Point(1, 2);
        order.gift = line("cup");
        order.lines = list(line("tea"));
        order.related = list(1L);
        order.tags = new HashSet<>(Set.of("new"));
        order.sorted = new TreeSet<>(Set.of("a", "b"));
        order.names = new String[] {"ann"};
        order.stock = new HashMap<>(Map.of(1, 2L));
        order.extra = 3L;
        order.details = new HashMap<>(Map.of("at", new Point(1, 2)));
        return order;
    }
}
