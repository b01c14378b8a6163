package ferrisson.peer;

import org.redisson.api.RStream;
import org.redisson.api.RedissonClient;
import org.redisson.api.stream.StreamAddArgs;
import org.redisson.api.stream.StreamCreateGroupArgs;
import org.redisson.api.stream.StreamReadGroupArgs;

/** The methods of a stream that take a builder, with the default codec. The first argument is the name. */
record StreamCommands(RedissonClient redisson) implements Commands {
    @Override
    public Object run(String method, Words arguments) {
        RStream<String, String> stream = redisson.getStream(arguments.text());
        return switch (method) {
            case "add" -> stream.add(StreamAddArgs.entry(arguments.text(), arguments.text()));
            case "createGroup" -> {
                stream.createGroup(StreamCreateGroupArgs.name(arguments.text()).makeStream());
                yield DONE;
            }
            case "readGroup" -> stream.readGroup(
                    arguments.text(), arguments.text(), StreamReadGroupArgs.neverDelivered().count(1));
            default -> throw Commands.unknown(method);
        };
    }
}
