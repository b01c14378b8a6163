//! The keys that Redisson has, and where each may stand.

use super::at;
use super::setting::Section;
use crate::error::Result;

/// One of the five sections that say where the servers are.
pub(super) struct Kind {
    pub key: &'static str,
    /// What follows `redis` in our URL.
    pub scheme: &'static str,
    pub addresses: &'static str,
    /// The other keys that only this section has.
    own: &'static str,
}

pub(super) const SENTINEL: &str = "-sentinel";
pub(super) const CLUSTER: &str = "-cluster";

pub(super) const KINDS: [Kind; 5] = [
    Kind {
        key: "singleServerConfig",
        scheme: "",
        addresses: "address",
        own: "",
    },
    Kind {
        key: "masterSlaveServersConfig",
        scheme: "",
        addresses: "masterAddress",
        own: "slaveAddresses",
    },
    Kind {
        key: "replicatedServersConfig",
        scheme: "-replicated",
        addresses: "nodeAddresses",
        own: "natMapper",
    },
    Kind {
        key: "sentinelServersConfig",
        scheme: SENTINEL,
        addresses: "sentinelAddresses",
        own: "masterName natMap natMapper sentinelPassword sentinelUsername",
    },
    Kind {
        key: "clusterServersConfig",
        scheme: CLUSTER,
        addresses: "nodeAddresses",
        own: "natMap natMapper shardedSubscriptionMode",
    },
];

const AT_THE_TOP: &str = "checkLockSyncedSlaves lockWatchdogTimeout slavesSyncTimeout";
const IN_A_SECTION: &str = "database timeout";
/// Redisson 3 has these in the section, and Redisson 4 at the top too.
const IN_EITHER: &str = "commandMapper credentialsResolver lazyInitialization nameMapper password pingConnectionInterval \
    sslCiphers sslEnableEndpointIdentification sslKeyManagerFactory sslKeystore sslKeystorePassword \
    sslKeystoreType sslProtocols sslProvider sslTrustManagerFactory sslTruststore \
    sslTruststorePassword sslVerificationMode username";

/// They tune the JVM, Netty, pools, retries, reads from replicas, or objects that only Java has. Where they relax a
/// check, ours stays.
const IGNORED: &str = "addressResolverGroupFactory checkMasterLinkStatus checkSentinelsList checkSlaveStatusWithSyncing \
    checkSlotsCoverage cleanUpKeysAmount clientAvailabilityZone clientName codec connectTimeout \
    connectionListener connectionMinimumIdleSize connectionPoolSize decodeInExecutor dnsMonitoring \
    dnsMonitoringInterval dnsMonitoringTimes eventLoopGroup executor failedAttempts \
    failedSlaveCheckInterval failedSlaveNodeDetector failedSlaveReconnectionInterval \
    fairLockWaitTimeout fallbackLoadingToMaster idleConnectionTimeout keepAlive keepPubSubOrder \
    loadBalancer lockWatchdogBatchSize masterConnectionMinimumIdleSize masterConnectionPoolSize \
    maxCleanUpDelay minCleanUpDelay monitorIPChanges nettyExecutor nettyHook nettyThreads \
    pingTimeout protocol readMode reconnectionDelay reconnectionTimeout referenceEnabled \
    reliableTopicWatchdogTimeout retryAttempts retryDelay retryInterval scanInterval \
    sentinelsDiscovery slaveConnectionMinimumIdleSize slaveConnectionPoolSize \
    slaveSubscriptionConnectionMinimumIdleSize slaveSubscriptionConnectionPoolSize \
    storageMemoryUsageListener storageStatisticsInterval subscriptionConnectionMinimumIdleSize \
    subscriptionConnectionPoolSize subscriptionMode subscriptionTimeout subscriptionsPerConnection \
    tcpKeepAlive tcpKeepAliveCount tcpKeepAliveIdle tcpKeepAliveInterval tcpNoDelay tcpUserTimeout \
    threads transportMode useLinuxNativeEpoll useScriptCache useThreadClassLoader valkeyCapabilities";

pub(super) fn check_top(top: Section) -> Result<()> {
    let own: Vec<&str> = KINDS.iter().map(|kind| kind.key).collect();
    check(top, "at the top level", &[&own[..], &[AT_THE_TOP]].concat())
}

pub(super) fn check_section(section: Section, kind: &Kind) -> Result<()> {
    let place = format!("in {}", kind.key);
    check(section, &place, &[IN_A_SECTION, kind.addresses, kind.own])
}

fn check(section: Section, place: &str, own: &[&str]) -> Result<()> {
    let lists = own.iter().chain(&[IN_EITHER, IGNORED]);
    let known: Vec<&str> = lists.flat_map(|list| list.split_whitespace()).collect();
    let Some(entry) = section.0.iter().find(|entry| !known.contains(&&*entry.key)) else {
        return Ok(());
    };
    // In `password:secret`, with no space, all of that is the key.
    let is_name = |c: &char| c.is_alphanumeric() || "_-.".contains(*c);
    let name: String = entry.key.chars().take_while(is_name).take(64).collect();
    let bare = name.replace(['_', '-'], "");
    let cure = match known.iter().find(|key| key.eq_ignore_ascii_case(&bare)) {
        _ if name != entry.key => "write it as `key: value`".to_owned(),
        Some(key) => format!("write {key}"),
        None => "check its spelling and its indentation, or remove it".to_owned(),
    };
    let problem = format!("unknown key {name:?} {place}; {cure}");
    Err(at(entry.line, problem))
}
