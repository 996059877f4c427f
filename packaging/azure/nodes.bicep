// The scale set of one role, for cluster.bicep.

param name string
param count int
param vmSize string
param dataDiskGiB int
param userData string
param identityId string
param firewallId string
param applicationGroupId string
param balancerPools array

@description('What both roles have alike: the parameters of cluster.bicep with the same names.')
param common object

var guestAgent = bool(common.guestAgent)
var flexible = common.orchestrationMode == 'Flexible'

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
  location: common.location
  zones: common.zones
  sku: { name: vmSize, capacity: count }
  identity: {
    type: 'UserAssigned'
    userAssignedIdentities: { '${identityId}': {} }
  }
  properties: {
    orchestrationMode: common.orchestrationMode
    platformFaultDomainCount: 1
    singlePlacementGroup: false
    // A surplus VM would join the cluster, and then vanish without notice.
    overprovision: flexible ? null : false
    // The default action, Replace, would delete the data disk.
    automaticRepairsPolicy: guestAgent ? { enabled: true, repairAction: 'Restart', gracePeriod: 'PT30M' } : null
    upgradePolicy: guestAgent
      ? {
          mode: 'Rolling'
          rollingUpgradePolicy: { maxSurge: true, maxBatchInstancePercent: 5, pauseTimeBetweenBatches: 'PT1M' }
        }
      : { mode: 'Manual' }
    virtualMachineProfile: {
      userData: base64(userData)
      securityProfile: common.securityType == 'TrustedLaunch'
        ? { securityType: 'TrustedLaunch', uefiSettings: { secureBootEnabled: true, vTpmEnabled: true } }
        : null
      scheduledEventsProfile: {
        terminateNotificationProfile: { enable: true, notBeforeTimeout: 'PT10M' }
      }
      diagnosticsProfile: { bootDiagnostics: { enabled: true } }
      extensionProfile: { extensions: guestAgent ? [healthExtension] : [] }
      osProfile: {
        computerNamePrefix: name
        adminUsername: common.adminUser
        allowExtensionOperations: guestAgent
        linuxConfiguration: {
          provisionVMAgent: guestAgent
          disablePasswordAuthentication: true
          ssh: { publicKeys: [{ path: '/home/${common.adminUser}/.ssh/authorized_keys', keyData: common.sshPublicKey }] }
        }
      }
      storageProfile: {
        imageReference: { id: common.imageId }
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
              networkSecurityGroup: { id: firewallId }
              ipConfigurations: [
                {
                  name: 'primary'
                  properties: {
                    primary: true
                    subnet: { id: common.subnetId }
                    applicationSecurityGroups: [{ id: applicationGroupId }]
                    loadBalancerBackendAddressPools: balancerPools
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
