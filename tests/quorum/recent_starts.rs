//! Votes of members that have been up for less than the watchdog timeout.

use ferrisson::{LockGuard, RedLock};

use crate::support::*;

/// A holder on all members that hears no more of them until the proxy heals.
async fn cut_off_holder(env: &Env<RedLock3>) -> Outcome<(LockGuard, Proxy)> {
    let (client, proxy) = env.proxied(usual).await;
    let guard = client.get_lock(NAME).acquire().await?;
    eventually!(env.holders_of(NAME).len() == 3);
    proxy.refuse();
    Ok((guard, proxy))
}

fn restart(members: &[Redis]) {
    for member in members {
        member.server().restart();
    }
}

/// The holder gets no chance to win one back before the next has stopped.
fn restart_together(members: &[Redis]) {
    members.iter().for_each(Redis::stop);
    restart(members);
}

/// Until a member is certain to have been up for [`WATCHDOG`], which it counts in whole seconds.
async fn until_old(member: &Redis) {
    let is_young = |seconds| {
        let line = format!("uptime_in_seconds:{seconds}\r");
        member.server().says(&["INFO", "server"], &line)
    };
    eventually!(!is_young(0) && !is_young(1));
}

async fn restarted_members_make_no_second_majority(env: Env<RedLock3>) -> Outcome {
    let early = RedLock::connect(env.urls()).await?.get_lock(NAME);
    let (first, proxy) = cut_off_holder(&env).await?;
    restart(&env.members[1..]);
    let late = RedLock::connect(env.urls()).await?.get_lock(NAME);
    for rival in [&early, &late] {
        assert!(!rival.try_lock_for(BRIEF).await?);
        passes_through(&env.client(usual).await.get_lock("another")).await?;
    }

    let mut next = waiter(&late).await;
    // The waiter only looks, since each vote that it gave back would wake it again.
    eventually!({
        let before = env.members[1].server().calls("del");
        sleep(LEASE).await;
        env.members[1].server().calls("del") == before
    });
    assert!(first.is_held() && stays_pending(&mut next).await);
    proxy.heal();
    drop(first);
    gets_in(next).await
}

async fn a_holder_that_was_forgotten_keeps_others_out_while_it_stops(
    env: Env<RedLock3>,
) -> Outcome {
    let (lock, rival) = env.rivals().await;
    let first = lock.acquire().await?;
    eventually!(env.holders_of(NAME).len() == 3);
    restart_together(&env.members[1..]);
    assert_eq!(soon(first.lost()).await, LossReason::Removed);
    assert!(!rival.try_lock_for(LEASE).await?);
    rival.force_unlock().await?;
    passes_through(&rival).await
}

async fn what_is_left_of_a_forgotten_lease_goes_after_the_watchdog_timeout(
    env: Env<RedLock3>,
) -> Outcome {
    let first = env.lock(brisk).await.acquire_with_lease(LONG).await?;
    eventually!(env.holders_of(NAME).len() == 3);
    let restarted = Instant::now();
    restart(&env.members[1..]);
    soon(first.lost()).await;
    eventually!(env.holders_of(NAME).is_empty());
    assert_not_before(restarted, WATCHDOG);
    Ok(())
}

async fn a_member_that_refuses_writes_causes_no_stream_of_checks(env: Env<RedLock3>) -> Outcome {
    let guard = env.lock(usual).await.acquire().await?;
    eventually!(env.holders_of(NAME).len() == 3);
    let [refusing, healthy, _] = &env.members[..] else {
        unreachable!()
    };
    refusing.run(&["CONFIG", "SET", "min-replicas-to-write", "1"]);
    guard.extend(LONG).await?;
    eventually!({
        let before = healthy.server().calls("evalsha");
        sleep(LEASE).await;
        healthy.server().calls("evalsha") == before
    });
    refusing.run(&["CONFIG", "SET", "min-replicas-to-write", "0"]);
    Ok(guard.unlock().await?)
}

async fn restarted_members_do_not_outvote_a_silent_one(env: Env<RedLock3>) -> Outcome {
    let rival = env.lock(impatient).await;
    let (first, proxy) = cut_off_holder(&env).await?;
    restart(&env.members[1..]);
    env.members[0].server().freeze();
    eventually!(rival.is_locked().await.is_ok());
    let message = assert_fails!(rival.try_lock_for(LEASE).await, Unavailable);
    for part in ["may have forgotten", "for up to", "trust_restarts"] {
        assert!(message.contains(part), "{message}");
    }
    assert!(env.urls().iter().all(|url| message.contains(url)));
    assert!(first.is_held());
    env.members[0].server().restart();
    proxy.heal();
    passes_through(&rival).await
}

async fn a_restarted_member_counts_fully_after_the_watchdog_timeout(env: Env<RedLock3>) -> Outcome {
    let lock = env.lock(brisk).await;
    env.members[0].stop();
    let restarted = Instant::now();
    env.members[1].server().restart();
    soon(lock.lock()).await?;
    assert_not_before(restarted, WATCHDOG);
    lock.unlock().await?;
    env.members[0].server().restart();
    Ok(())
}

async fn members_that_have_been_up_for_long_need_no_other(env: Env<RedLock3>) -> Outcome {
    env.members[0].stop();
    until_old(&env.members[2]).await;
    let lock = env.lock(brisk).await;
    assert!(is_free(&lock).await?);
    // A new connection is no restart.
    env.members[1].run(&["CLIENT", "KILL", "TYPE", "normal"]);
    eventually!(lock.is_locked().await.is_ok());
    assert!(is_free(&lock).await?);
    env.members[0].server().restart();
    Ok(())
}

async fn a_member_that_hides_its_uptime_counts_from_the_connection(env: Env<RedLock3>) -> Outcome {
    needs!(Acl);
    env.members[0].stop();
    until_old(&env.members[2]).await;
    env.members[1].run(&["ACL", "SETUSER", "default", "-info"]);
    let connected = Instant::now();
    passes_through(&env.lock(brisk).await).await?;
    assert_not_before(connected, WATCHDOG);
    env.members[0].server().restart();
    Ok(())
}

async fn a_first_start_waits_only_for_a_member_that_is_missing(env: Env<RedLock3>) -> Outcome {
    env.members[0].stop();
    let lock = env.lock(usual).await;
    let message = assert_fails!(lock.try_lock().await, Unavailable);
    assert!(message.contains("may have forgotten"), "{message}");
    // The failed attempt is undone in the background.
    passes_through(&env.lock(trusting).await).await?;
    env.members[0].server().restart();
    assert!(is_free(&lock).await?);
    Ok(())
}

async fn a_slow_member_is_waited_for_while_all_must_agree(env: Env<RedLock3>) -> Outcome {
    let (mut urls, (proxy, detours)) = (env.urls(), env.members[2].proxy());
    urls[2] = detours[0].clone();
    let (client, rival) = (RedLock::connect(urls).await?, env.lock(usual).await);
    proxy.delay(2 * BRIEF);
    assert!(is_free(&client.get_lock(NAME)).await?);
    eventually!(env.holders_of(NAME).is_empty());
    // An unlock that returned at a majority would leave the slow member to refuse the next caller.
    proxy.delay(GLANCE);
    assert!(is_free(&client.get_lock(NAME)).await?);
    assert!(is_free(&rival).await?);
    Ok(())
}

async fn clients_take_turns_while_all_members_must_agree(env: Env<RedLock3>) -> Outcome {
    let section = Section::default();
    let mut clients = Vec::new();
    for first in 0..3 {
        // Each asks the members in another order, so they tend to win different ones.
        let mut urls = env.urls();
        urls.rotate_left(first);
        let lock = env.client_at(&urls, usual).await.get_lock(NAME);
        let section = section.clone();
        clients.push(task(async move {
            for _ in 0..30 {
                soon(lock.with_lock(section.visit())).await?;
            }
            Ok(())
        }));
    }
    all(clients).await?;
    assert_eq!(section.visits(), 90);
    Ok(())
}

stamp!(
    on_redlock_3,
    RedLock3,
    Real,
    restarted_members_make_no_second_majority,
    a_member_that_refuses_writes_causes_no_stream_of_checks,
    restarted_members_do_not_outvote_a_silent_one,
    a_restarted_member_counts_fully_after_the_watchdog_timeout,
    a_holder_that_was_forgotten_keeps_others_out_while_it_stops,
    what_is_left_of_a_forgotten_lease_goes_after_the_watchdog_timeout,
    members_that_have_been_up_for_long_need_no_other,
    a_member_that_hides_its_uptime_counts_from_the_connection,
    a_first_start_waits_only_for_a_member_that_is_missing,
    a_slow_member_is_waited_for_while_all_must_agree,
    clients_take_turns_while_all_members_must_agree,
);
