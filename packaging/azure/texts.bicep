// The texts that cluster.bicep composes, as functions that a test can evaluate without Azure.

@export()
func engineFacts(engine string) object => loadJsonContent('../engines.json')[engine]

@export()
func fill(template string, blanks object) string =>
  string(reduce(items(blanks), template, (text, blank) => replace(string(text), '{${blank.key}}', blank.value)))

@description('`cluster` has engine, name, account, host, size and guestAgent.')
@export()
func userData(cluster object, role string, identity string, settings string) string =>
  join(
    [
      fill(loadTextContent('user-data.conf'), {
        identity: identity
        account: cluster.account
        role: role
        engine: cluster.engine
        name: cluster.name
        membership: role == 'voter' ? 'Size=${cluster.size}\nPeers=group' : 'Role=worker'
        volume: engineFacts(cluster.engine).volumes[role]
        endpoint: fill(engineFacts(cluster.engine).endpoint, { host: cluster.host })
      })
      cluster.guestAgent ? '' : '[Signal]\nType=azure\n\n'
      settings
    ],
    ''
  )

func blobs() string => 'Microsoft.Storage/storageAccounts/blobServices/containers/blobs'

func under(prefixes array) string =>
  join(map(prefixes, prefix => '@Resource[${blobs()}:path] StringStartsWith \'${prefix}\''), ' OR ')

@description('Allows each verb only on blobs whose path begins with one of its prefixes.')
@export()
func pathCondition(paths object) string =>
  join(map(items(paths), verb => '((!(ActionMatches{\'${blobs()}/${verb.key}\'})) OR (${under(verb.value)}))'), ' AND ')
