package ferrisson.peer;

import java.util.List;
import org.redisson.api.RScript;
import org.redisson.api.RedissonClient;
import org.redisson.client.codec.StringCodec;

/** {@code eval SCRIPT KEY ARGUMENT}, in plain text. */
record ScriptCommands(RedissonClient redisson) implements Commands {
    @Override
    public Object run(String method, Words arguments) {
        if (!method.equals("eval")) {
            throw Commands.unknown(method);
        }
        String script = arguments.text();
        String key = arguments.text();
        return redisson.getScript(StringCodec.INSTANCE)
                .eval(key, RScript.Mode.READ_WRITE, script, RScript.ReturnType.VALUE, List.of(key), arguments.text());
    }
}
