package ferrisson.peer;

import java.util.Iterator;
import java.util.List;

/** The words of one request, read from left to right. */
final class Words {
    private final Iterator<String> rest;

    Words(String line) {
        rest = List.of(line.split("\t")).iterator();
    }

    boolean hasMore() {
        return rest.hasNext();
    }

    String text() {
        return rest.next();
    }

    long number() {
        return Long.parseLong(text());
    }

    int count() {
        return Integer.parseInt(text());
    }
}
