//! `unlock`, with names and with patterns.

use super::run::on_redis;

#[test]
fn a_name_is_never_a_pattern_and_one_that_looks_so_gets_a_hint() {
    let (cli, _server) = on_redis();
    let _holders = ["order:*", "order:1"].map(|name| cli.hold(name));
    let freed = cli.call(&["unlock", "--force", "order:*"]);
    assert_eq!(freed.err, "");
    assert_eq!(freed.success(), "lock \"order:*\" was forced open\n");
    let again = cli.call(&["unlock", "--force", "order:*"]);
    assert!(again.exits(0, "--pattern").contains("was not held"));
    assert_eq!(cli.names("*"), ["order:1"]);
}

#[test]
fn a_pattern_frees_and_lists_its_locks_and_nothing_else() {
    let (cli, server) = on_redis();
    let _holders = ["app:order:1", "app:order:2", "app:stock", "order:3"].map(|it| cli.hold(it));
    server.insist::<()>(&["SET", "app:order:data", "1"]);
    let unlock = [
        "unlock",
        "--force",
        "--name-prefix=app:",
        "--pattern=order:*",
    ];
    assert_eq!(
        cli.call(&unlock).success(),
        "lock \"order:1\" was forced open\nlock \"order:2\" was forced open\n"
    );
    assert_eq!(cli.names("*"), ["app:stock", "order:3"]);
    assert!(server.insist::<bool>(&["EXISTS", "app:order:data"]));
    assert!(cli.call(&unlock).success().contains("no held lock matches"));
}
