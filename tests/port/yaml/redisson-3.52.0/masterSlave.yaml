---
masterSlaveServersConfig:
  idleConnectionTimeout: 10000
  connectTimeout: 10000
  timeout: 7000
  subscriptionTimeout: 7500
  retryAttempts: 4
  retryInterval: 1500
  retryDelay: !<org.redisson.config.EqualJitterDelay> {}
  reconnectionDelay: !<org.redisson.config.EqualJitterDelay> {}
  password: "p@ss: #1"
  username: "app"
  credentialsResolver: !<org.redisson.client.DefaultCredentialsResolver> {}
  subscriptionsPerConnection: 5
  sslVerificationMode: "STRICT"
  sslProvider: "JDK"
  pingConnectionInterval: 30000
  keepAlive: false
  tcpKeepAliveCount: 0
  tcpKeepAliveIdle: 0
  tcpKeepAliveInterval: 0
  tcpUserTimeout: 0
  tcpNoDelay: true
  nameMapper: !<org.redisson.api.DefaultNameMapper> {}
  commandMapper: !<org.redisson.config.DefaultCommandMapper> {}
  loadBalancer: !<org.redisson.connection.balancer.RoundRobinLoadBalancer> {}
  slaveConnectionMinimumIdleSize: 24
  slaveConnectionPoolSize: 64
  failedSlaveReconnectionInterval: 3000
  failedSlaveCheckInterval: 180000
  masterConnectionMinimumIdleSize: 24
  masterConnectionPoolSize: 64
  readMode: "SLAVE"
  subscriptionMode: "MASTER"
  subscriptionConnectionMinimumIdleSize: 1
  subscriptionConnectionPoolSize: 50
  dnsMonitoringInterval: 5000
  failedSlaveNodeDetector: !<org.redisson.client.FailedConnectionDetector> {}
  slaveAddresses:
  - "redis://127.0.0.1:7002"
  masterAddress: "redis://127.0.0.1:7001"
  database: 2
  sslEnableEndpointIdentification: true
threads: 16
nettyThreads: 32
referenceEnabled: true
transportMode: "NIO"
lockWatchdogTimeout: 45000
lockWatchdogBatchSize: 100
fairLockWaitTimeout: 300000
checkLockSyncedSlaves: true
slavesSyncTimeout: 1000
reliableTopicWatchdogTimeout: 600000
keepPubSubOrder: true
useScriptCache: true
minCleanUpDelay: 5
maxCleanUpDelay: 1800
cleanUpKeysAmount: 100
nettyHook: !<org.redisson.client.DefaultNettyHook> {}
useThreadClassLoader: true
addressResolverGroupFactory: !<org.redisson.connection.SequentialDnsAddressResolverFactory> {}
lazyInitialization: false
protocol: "RESP2"
valkeyCapabilities: []
