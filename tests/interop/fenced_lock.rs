//! Both sides draw their fencing tokens from one sequence.

use crate::fleet::Fleet;

#[tokio::test]
async fn java_and_rust_share_one_rising_token_sequence() {
    let mut fleet = Fleet::start().await;
    let java = &mut fleet.java;
    // A name with a brace gets its token key by another rule.
    for name in ["ledger", "{tenant}:ledger"] {
        let lock = fleet.rust.get_fenced_lock(name);
        let mut tokens = Vec::new();
        for _ in 0..3 {
            let guard = lock.acquire().await.unwrap();
            let token = guard.token().unwrap();
            tokens.push(token);
            assert!(!java.get::<bool>(&["fencedLock", "tryLock", name]));
            assert_eq!(java.get::<u64>(&["fencedLock", "getToken", name]), token);
            guard.unlock().await.unwrap();

            tokens.push(java.get(&["fencedLock", "lockAndGetToken", name]));
            assert_eq!(lock.get_token().await.unwrap(), tokens.last().copied());
            assert!(!lock.try_lock().await.unwrap());
            java.run(&["fencedLock", "unlock", name]);
        }
        assert!(tokens.is_sorted_by(|x, y| x < y), "{name}: {tokens:?}");
        let java_adds_one = tokens.chunks(2).all(|pair| pair[1] == pair[0] + 1);
        assert!(java_adds_one, "{name}: {tokens:?}");
    }
}

#[tokio::test]
async fn the_token_rises_past_a_holder_that_was_forced_out() {
    let mut fleet = Fleet::start().await;
    let java = &mut fleet.java;
    let lock = fleet.rust.get_fenced_lock("ledger");

    let first: u64 = java.get(&["fencedLock", "lockAndGetToken", "ledger"]);
    assert!(lock.force_unlock().await.unwrap());
    let guard = lock.acquire().await.unwrap();
    let second = guard.token().unwrap();
    assert!(java.get::<bool>(&["fencedLock", "forceUnlock", "ledger"]));
    let third: u64 = java.get(&["fencedLock", "lockAndGetToken", "ledger"]);

    assert!(first < second && second < third, "{first} {second} {third}");
}
