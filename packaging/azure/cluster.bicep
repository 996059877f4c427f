// A cluster that muster forms, heals and backs up, in scale sets, with its store, identities and load balancer.

import { engineFacts, fill, pathCondition, userData } from 'texts.bicep'

@allowed(['etcd', 'swarm', 'nomad', 'kubernetes'])
param engine string = 'etcd'

@description('Of the cluster and its voters\' scale set: letters, digits and hyphens.')
@minLength(1)
@maxLength(40)
param name string

@description('An image that has muster and the engine installed.')
param imageId string

@description('That of the VM from which the image was taken.')
@allowed(['Standard', 'TrustedLaunch'])
param securityType string = 'Standard'

@description('It must reach Resource Manager and Blob Storage, as through a NAT gateway.')
param subnetId string

@description('Who may reach the engine\'s client port, and the workers: an address range or a service tag.')
param clients string = 'VirtualNetwork'

@description('Who may reach SSH and the metrics.')
param admins string = 'VirtualNetwork'

param adminUser string = 'azureuser'
param sshPublicKey string

@description('Whether the image runs waagent. If so, Azure asks the health port; if not, muster reports ready.')
param guestAgent bool = true

@allowed([1, 3, 5, 7])
param voterCount int = 3
param vmSize string = 'Standard_D2s_v5'
param dataDiskGiB int = 32

@description('More of muster\'s configuration, beginning with a section\'s name. It cannot repeat a key of the template.')
param voterSettings string = ''

@description('etcd has no workers, whatever this says.')
@minValue(0)
param workerCount int = 2
param workerVmSize string = 'Standard_D2s_v5'
param workerDataDiskGiB int = 64
param workerSettings string = ''

@description('For Swarm, the published port that the load balancer serves.')
param swarmPort int = 80

@allowed(['Flexible', 'Uniform'])
param orchestrationMode string = 'Flexible'

@description('Also grant the voters what Attach=yes needs, for volumes of your own.')
param allowAttach bool = false

param zones array = ['1', '2', '3']
param location string = resourceGroup().location

var facts = engineFacts(engine)
var hasWorkers = contains(facts.volumes, 'worker')
var port = engine == 'swarm' ? swarmPort : facts.client_port
var host = '${toLower(name)}.muster.internal'
var roles = loadJsonContent('roles.json')
var groupRoles = allowAttach ? ['peers', 'attach'] : ['peers']

resource identity 'Microsoft.ManagedIdentity/userAssignedIdentities@2023-01-31' = {
  name: '${name}-voters'
  location: location
}

resource workerIdentity 'Microsoft.ManagedIdentity/userAssignedIdentities@2023-01-31' = if (hasWorkers) {
  name: '${name}-workers'
  location: location
}

// Holds the roster, the cluster's secrets and its snapshots: whoever can read it owns the cluster.
resource account 'Microsoft.Storage/storageAccounts@2023-05-01' = {
  name: 'muster${uniqueString(resourceGroup().id, name)}'
  location: location
  kind: 'StorageV2'
  sku: { name: empty(zones) ? 'Standard_LRS' : 'Standard_ZRS' }
  properties: {
    allowBlobPublicAccess: false
    allowSharedKeyAccess: false
    minimumTlsVersion: 'TLS1_2'
    supportsHttpsTrafficOnly: true
  }
}

resource blobs 'Microsoft.Storage/storageAccounts/blobServices@2023-05-01' = {
  parent: account
  name: 'default'
  properties: { deleteRetentionPolicy: { enabled: true, days: 30 } }
}

resource container 'Microsoft.Storage/storageAccounts/blobServices/containers@2023-05-01' = {
  parent: blobs
  name: 'muster'
}

resource definitions 'Microsoft.Authorization/roleDefinitions@2022-04-01' = [
  for role in concat(['store', 'worker'], groupRoles): {
    name: guid(resourceGroup().id, name, role)
    properties: {
      roleName: 'muster ${role} ${uniqueString(resourceGroup().id, name)}'
      description: roles[role].description
      type: 'CustomRole'
      assignableScopes: [resourceGroup().id]
      permissions: [{ actions: roles[role].actions, dataActions: roles[role].dataActions }]
    }
  }
]

resource storeGrant 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  scope: container
  name: guid(container.id, identity.id, 'store')
  properties: {
    roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', definitions[0].name)
    principalId: identity.properties.principalId
    principalType: 'ServicePrincipal'
  }
}

resource groupGrants 'Microsoft.Authorization/roleAssignments@2022-04-01' = [
  for (role, i) in groupRoles: {
    name: guid(resourceGroup().id, identity.id, role)
    properties: {
      roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', definitions[i + 2].name)
      principalId: identity.properties.principalId
      principalType: 'ServicePrincipal'
    }
  }
]

resource workerGrant 'Microsoft.Authorization/roleAssignments@2022-04-01' = if (hasWorkers) {
  scope: container
  name: guid(container.id, workerIdentity.id, 'worker')
  properties: {
    roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', definitions[1].name)
    principalId: hasWorkers ? workerIdentity.properties.principalId : ''
    principalType: 'ServicePrincipal'
    conditionVersion: '2.0'
    condition: pathCondition(roles.worker.paths)
  }
}

resource voters 'Microsoft.Network/applicationSecurityGroups@2023-11-01' = {
  name: '${name}-voters'
  location: location
}

resource workers 'Microsoft.Network/applicationSecurityGroups@2023-11-01' = {
  name: '${name}-workers'
  location: location
}

var fromVoters = { sourceApplicationSecurityGroups: [{ id: voters.id }] }
var fromWorkers = { sourceApplicationSecurityGroups: [{ id: workers.id }] }
var anyPort = { protocol: '*', destinationPortRange: '*' }

func tcp(ports array) object => { protocol: 'Tcp', destinationPortRanges: map(ports, each => string(each)) }

var sharedRules = [
  { name: 'voters', rule: union(fromVoters, anyPort) }
  { name: 'admins', rule: union({ sourceAddressPrefix: admins }, tcp([22, 8080])) }
  { name: 'probes', rule: union({ sourceAddressPrefix: 'AzureLoadBalancer' }, anyPort) }
]
var voterRules = concat(
  sharedRules,
  [{ name: 'clients', rule: union({ sourceAddressPrefix: clients }, tcp([port])) }],
  hasWorkers
    ? [
        { name: 'control', rule: union(fromWorkers, tcp(facts.worker_ports)) }
        { name: 'overlays', rule: union(fromWorkers, anyPort, { protocol: 'Udp' }) }
        { name: 'encrypted-overlays', rule: union(fromWorkers, anyPort, { protocol: 'Esp' }) }
      ]
    : []
)
var workerRules = concat(sharedRules, [
  { name: 'workers', rule: union(fromWorkers, anyPort) }
  { name: 'clients', rule: union({ sourceAddressPrefix: clients }, anyPort) }
])
var refusal = { name: 'others', rule: union({ sourceAddressPrefix: '*', access: 'Deny', priority: 4000 }, anyPort) }
var inbound = { direction: 'Inbound', access: 'Allow', sourcePortRange: '*', destinationAddressPrefix: '*' }

resource firewalls 'Microsoft.Network/networkSecurityGroups@2023-11-01' = [
  for role in hasWorkers ? ['voters', 'workers'] : ['voters']: {
    name: '${name}-${role}'
    location: location
    properties: {
      securityRules: map(
        concat(role == 'voters' ? voterRules : workerRules, [refusal]),
        (each, i) => { name: each.name, properties: union(inbound, { priority: 100 + i }, each.rule) }
      )
    }
  }
]

resource balancer 'Microsoft.Network/loadBalancers@2023-11-01' = {
  name: name
  location: location
  sku: { name: 'Standard' }
  properties: {
    frontendIPConfigurations: [
      {
        name: 'endpoint'
        zones: empty(zones) ? null : zones
        properties: { subnet: { id: subnetId }, privateIPAllocationMethod: 'Dynamic' }
      }
    ]
    backendAddressPools: [{ name: 'voters' }]
    probes: [{ name: 'ready', properties: { protocol: 'Http', port: 8080, requestPath: '/ready', intervalInSeconds: 5 } }]
    loadBalancingRules: [
      {
        name: 'clients'
        properties: {
          frontendIPConfiguration: { id: resourceId('Microsoft.Network/loadBalancers/frontendIPConfigurations', name, 'endpoint') }
          backendAddressPool: { id: resourceId('Microsoft.Network/loadBalancers/backendAddressPools', name, 'voters') }
          probe: { id: resourceId('Microsoft.Network/loadBalancers/probes', name, 'ready') }
          protocol: 'Tcp'
          frontendPort: port
          backendPort: port
          idleTimeoutInMinutes: 30
          enableTcpReset: true
        }
      }
    ]
  }
}

var subnetPath = split(subnetId, '/')

resource zone 'Microsoft.Network/privateDnsZones@2020-06-01' = {
  name: host
  location: 'global'

  resource record 'A' = {
    name: '@'
    properties: {
      ttl: 60
      aRecords: [{ ipv4Address: balancer.properties.frontendIPConfigurations[0].properties.privateIPAddress }]
    }
  }

  resource link 'virtualNetworkLinks' = {
    name: 'nodes'
    location: 'global'
    properties: {
      registrationEnabled: false
      virtualNetwork: { id: resourceId(subnetPath[2], subnetPath[4], 'Microsoft.Network/virtualNetworks', subnetPath[8]) }
    }
  }
}

var cluster = { engine: engine, name: name, account: account.name, host: host, size: voterCount, guestAgent: guestAgent }
var common = {
  location: location
  zones: zones
  imageId: imageId
  securityType: securityType
  subnetId: subnetId
  adminUser: adminUser
  sshPublicKey: sshPublicKey
  guestAgent: guestAgent
  orchestrationMode: orchestrationMode
}

module voterSet 'nodes.bicep' = {
  name: '${name}-voter-set'
  dependsOn: [storeGrant, groupGrants, firewalls]
  params: {
    name: name
    count: voterCount
    vmSize: vmSize
    dataDiskGiB: dataDiskGiB
    userData: userData(cluster, 'voter', identity.id, voterSettings)
    identityId: identity.id
    firewallId: resourceId('Microsoft.Network/networkSecurityGroups', '${name}-voters')
    applicationGroupId: voters.id
    balancerPools: [{ id: balancer.properties.backendAddressPools[0].id }]
    common: common
  }
}

module workerSet 'nodes.bicep' = if (hasWorkers) {
  name: '${name}-worker-set'
  dependsOn: [workerGrant, voterSet, zone::record, zone::link]
  params: {
    name: '${name}-workers'
    count: workerCount
    vmSize: workerVmSize
    dataDiskGiB: workerDataDiskGiB
    userData: hasWorkers ? userData(cluster, 'worker', workerIdentity.id, workerSettings) : ''
    identityId: workerIdentity.id
    firewallId: resourceId('Microsoft.Network/networkSecurityGroups', '${name}-workers')
    applicationGroupId: workers.id
    balancerPools: []
    common: common
  }
}

var storeUrl = 'azblob://${account.name}/${container.name}/cluster'

@description('The load balancer, which routes to the voters that are ready.')
output endpoint string = '${host}:${port}'
output connect string = fill(facts.connect, { store: storeUrl, host: host })

@description('Prints the addresses at which to log in as adminUser, and to scrape /metrics on port 8080.')
output listVoters string = orchestrationMode == 'Flexible'
  ? 'az vm list-ip-addresses --resource-group \'${resourceGroup().name}\' --output table'
  : 'az vmss nic list --resource-group \'${resourceGroup().name}\' --vmss-name ${name} --query \'[].ipConfigurations[0].privateIPAddress\''

@description('The value for muster\'s --store option.')
output store string = storeUrl
