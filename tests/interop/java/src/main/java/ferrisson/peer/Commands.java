package ferrisson.peer;

/** What the peer can be asked about one kind of object. Methods go by their Java names; times are milliseconds. */
interface Commands {
    /** The reply of a method that returns nothing. */
    String DONE = "done";

    Object run(String method, Words arguments) throws Exception;

    static IllegalArgumentException unknown(String word) {
        return new IllegalArgumentException("no such command: " + word);
    }
}
