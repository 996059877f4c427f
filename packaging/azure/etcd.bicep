// An etcd cluster in a scale set, with its store, identity and roles. See docs/how-to/azure.md.

@description('Of the cluster and its scale set.')
@minLength(1)
@maxLength(40)
param name string

@description('An image that has muster and etcd installed.')
param imageId string

@description('It must reach Resource Manager and Blob Storage, as through a NAT gateway.')
param subnetId string

@description('Who may reach etcd\'s client port: an address range or a service tag.')
param clients string = 'VirtualNetwork'

param adminUser string = 'azureuser'
param sshPublicKey string

@description('Whether the image runs waagent. If so, Azure asks the health port; if not, muster reports ready.')
param guestAgent bool = true

@allowed([1, 3, 5, 7])
param voterCount int = 3

@allowed(['Flexible', 'Uniform'])
param orchestrationMode string = 'Flexible'

@description('Also grant what Attach=yes needs, for user data of your own.')
param allowAttach bool = false

param vmSize string = 'Standard_D2s_v5'
param dataDiskGiB int = 32
param zones array = ['1', '2', '3']
param location string = resourceGroup().location

var roles = loadJsonContent('roles.json')
var groupRoles = allowAttach ? ['peers', 'attach'] : ['peers']
var flexible = orchestrationMode == 'Flexible'

resource identity 'Microsoft.ManagedIdentity/userAssignedIdentities@2023-01-31' = {
  name: '${name}-voters'
  location: location
}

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
}

resource container 'Microsoft.Storage/storageAccounts/blobServices/containers@2023-05-01' = {
  parent: blobs
  name: 'muster'
}

resource definitions 'Microsoft.Authorization/roleDefinitions@2022-04-01' = [
  for role in concat(['store'], groupRoles): {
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
      roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', definitions[i + 1].name)
      principalId: identity.properties.principalId
      principalType: 'ServicePrincipal'
    }
  }
]

resource voters 'Microsoft.Network/applicationSecurityGroups@2023-11-01' = {
  name: '${name}-voters'
  location: location
}

var rules = [
  { name: 'peers', access: 'Allow', ports: ['2379-2380'], from: { sourceApplicationSecurityGroups: [{ id: voters.id }] } }
  { name: 'clients', access: 'Allow', ports: ['2379'], from: { sourceAddressPrefix: clients } }
  { name: 'others', access: 'Deny', ports: ['2379-2380'], from: { sourceAddressPrefix: '*' } }
]

resource firewall 'Microsoft.Network/networkSecurityGroups@2023-11-01' = {
  name: '${name}-voters'
  location: location
  properties: {
    securityRules: [
      for (rule, i) in rules: {
        name: rule.name
        properties: union(rule.from, {
          priority: 100 + i
          direction: 'Inbound'
          access: rule.access
          protocol: 'Tcp'
          sourcePortRange: '*'
          destinationAddressPrefix: '*'
          destinationPortRanges: rule.ports
        })
      }
    ]
  }
}

var userData = reduce(
  items({ identity: identity.id, account: account.name, name: name, size: string(voterCount) }),
  '${loadTextContent('user-data.conf')}${guestAgent ? '' : '\n[Signal]\nType=azure\n'}',
  (text, blank) => replace(string(text), '{${blank.key}}', blank.value)
)

var healthExtension = {
  name: 'health'
  properties: {
    publisher: 'Microsoft.ManagedServices'
    type: 'ApplicationHealthLinux'
    typeHandlerVersion: '2.0'
    autoUpgradeMinorVersion: true
    // The grace period outlasts Timeout=, and a restart of the engine passes within six probes.
    settings: {
      protocol: 'http'
      port: 8080
      requestPath: '/azure'
      intervalInSeconds: 10
      numberOfProbes: 6
      gracePeriod: 1200
    }
  }
}

resource scaleSet 'Microsoft.Compute/virtualMachineScaleSets@2024-03-01' = {
  name: name
  location: location
  zones: zones
  dependsOn: [storeGrant, groupGrants]
  sku: { name: vmSize, capacity: voterCount }
  identity: {
    type: 'UserAssigned'
    userAssignedIdentities: { '${identity.id}': {} }
  }
  properties: {
    orchestrationMode: orchestrationMode
    platformFaultDomainCount: 1
    singlePlacementGroup: false
    // A surplus VM would join the cluster, and then vanish without notice.
    overprovision: flexible ? null : false
    automaticRepairsPolicy: guestAgent ? { enabled: true, gracePeriod: 'PT30M' } : null
    upgradePolicy: guestAgent
      ? {
          mode: 'Rolling'
          rollingUpgradePolicy: { maxSurge: true, maxBatchInstancePercent: 5, pauseTimeBetweenBatches: 'PT1M' }
        }
      : { mode: 'Manual' }
    virtualMachineProfile: {
      userData: base64(userData)
      scheduledEventsProfile: {
        terminateNotificationProfile: { enable: true, notBeforeTimeout: 'PT10M' }
      }
      diagnosticsProfile: { bootDiagnostics: { enabled: true } }
      extensionProfile: { extensions: guestAgent ? [healthExtension] : [] }
      osProfile: {
        computerNamePrefix: name
        adminUsername: adminUser
        allowExtensionOperations: guestAgent
        linuxConfiguration: {
          provisionVMAgent: guestAgent
          disablePasswordAuthentication: true
          ssh: { publicKeys: [{ path: '/home/${adminUser}/.ssh/authorized_keys', keyData: sshPublicKey }] }
        }
      }
      storageProfile: {
        imageReference: { id: imageId }
        osDisk: { createOption: 'FromImage', managedDisk: { storageAccountType: 'StandardSSD_LRS' } }
        dataDisks: [
          {
            lun: 0
            createOption: 'Empty'
            diskSizeGB: dataDiskGiB
            caching: 'None'
            managedDisk: { storageAccountType: 'Premium_LRS' }
          }
        ]
      }
      networkProfile: {
        networkApiVersion: flexible ? '2020-11-01' : null
        networkInterfaceConfigurations: [
          {
            name: 'primary'
            properties: {
              primary: true
              networkSecurityGroup: { id: firewall.id }
              ipConfigurations: [
                {
                  name: 'primary'
                  properties: {
                    primary: true
                    subnet: { id: subnetId }
                    applicationSecurityGroups: [{ id: voters.id }]
                  }
                }
              ]
            }
          }
        ]
      }
    }
  }
}

output store string = 'azblob://${account.name}/${container.name}/cluster'
