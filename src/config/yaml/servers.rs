//! Where the servers are, and how to log in to them.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::File;
use super::keys::{CLUSTER, SENTINEL};
use super::setting::Setting;
use crate::config::url::{Address, Login, split};
use crate::error::Result;

pub(super) struct Servers {
    /// It has the file's login, so that the caller's takes its place.
    pub url: String,
    pub secure: bool,
    pub sentinel_login: Login,
}

/// One address of the file.
struct Endpoint {
    secure: bool,
    login: Login,
    address: Address,
}

impl Servers {
    pub fn read(file: &File) -> Result<Self> {
        let (kind, section) = (file.kind, file.section);
        let database = database(file)?;
        let (endpoint, hosts) = endpoints(file, database)?;
        // As in Redisson: an address's login comes first, then that of the top level.
        let either = |key| {
            let mut values = file.both(key).into_iter().map(Setting::text);
            values.find_map(Result::transpose).transpose()
        };
        let mut login = Login {
            username: either("username")?,
            password: either("password")?,
        };
        let mut sentinel_login = Login {
            username: section.get("sentinelUsername").text()?,
            password: section.get("sentinelPassword").text()?,
        };
        let mut service = None;
        if kind.scheme == SENTINEL {
            let name = section.get("masterName").text()?;
            let name = name.ok_or_else(|| file.heading.error("has no masterName"))?;
            service = Some(name);
            sentinel_login.replace_with(&endpoint.login);
        } else {
            login.replace_with(&endpoint.login);
        }
        let url = url(
            endpoint.secure,
            kind.scheme,
            login,
            &hosts,
            service,
            database,
        );
        Ok(Self {
            url,
            secure: endpoint.secure,
            sentinel_login,
        })
    }
}

/// `scheme` is what follows `redis`, and `service` the name under which sentinels know the primary.
pub fn url(
    secure: bool,
    scheme: &str,
    login: Login,
    hosts: &[Address],
    service: Option<String>,
    database: u64,
) -> String {
    let username = encoded(login.username.filter(|name| name != "default"));
    let login = format!("{username}:{}", encoded(login.password));
    if let [socket] = hosts
        && socket.is_socket()
    {
        let path = encoded(socket.host.strip_prefix('/').map(String::from));
        return format!("unix://{login}@/{path}?db={database}");
    }
    let family = if secure { "rediss" } else { "redis" };
    let service = service.map_or(String::new(), |name| format!("/{}", encoded(Some(name))));
    format!(
        "{family}{scheme}://{login}@{}{service}/{database}",
        Address::list(hosts)
    )
}

fn database(file: &File) -> Result<u64> {
    let setting = file.section.get("database");
    let database = setting.number(0..=255, "a number")?.unwrap_or(0);
    if database != 0 && file.kind.scheme == CLUSTER {
        return Err(setting.error("must be 0: no other is supported on a cluster"));
    }
    Ok(database)
}

/// The first, and the addresses of all.
fn endpoints(file: &File, database: u64) -> Result<(Endpoint, Vec<Address>)> {
    let setting = file.section.get(file.kind.addresses);
    let items = setting.items();
    let [first, others @ ..] = &items[..] else {
        return Err(file.heading.error(format!("has no {}", setting.key)));
    };
    if file.kind.scheme.is_empty() && !others.is_empty() {
        return Err(setting.error("must be one address"));
    }
    let first = Endpoint::read(*first, database)?;
    let mut hosts = vec![first.address.clone()];
    for item in others {
        let other = Endpoint::read(*item, database)?;
        if other.secure != first.secure {
            return Err(item.error("must all be redis:// or all be rediss://"));
        }
        if other.login != first.login {
            return Err(item.error("must all have the same login"));
        }
        hosts.push(other.address);
    }
    Ok((first, hosts))
}

impl Endpoint {
    fn of_socket(setting: Setting, rest: &str) -> Result<Self> {
        if setting.key != "address" {
            return Err(setting.error("is a Unix socket, which only singleServerConfig can have"));
        }
        let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
        let address = Address::of_socket(host, path);
        Ok(Self {
            secure: false,
            login: Login::default(),
            address: address.map_err(|error| setting.error(format!("has an {error}")))?,
        })
    }

    fn read(setting: Setting, database: u64) -> Result<Self> {
        let text = setting.text()?.unwrap_or_default();
        let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
        let secure = match &*scheme.to_ascii_lowercase() {
            "redis" | "valkey" => false,
            "rediss" | "valkeys" => true,
            "redis+uds" | "valkey+uds" => {
                return Self::of_socket(setting, rest);
            }
            _ => return Err(setting.error("must begin with redis:// or rediss://")),
        };
        if rest.contains("://") {
            return Err(setting.error("has several addresses in one value; make them a list"));
        }
        let invalid = |error| setting.error(format!("has an {error}"));
        // Java decodes a login as a form.
        let rest = rest.replace('+', " ");
        let (mut login, host, path) = split(&rest).map_err(invalid)?;
        login.take_lone_name_as_password(&rest);
        if !path.is_empty() && path != database.to_string() {
            let problem = "has a path, which Redisson does not read; remove it, and see `database`";
            return Err(setting.error(problem));
        }
        let port = match setting.key {
            "sentinelAddresses" => 26379,
            _ => 6379,
        };
        Ok(Self {
            secure,
            login,
            address: Address::parse(host, port).map_err(invalid)?,
        })
    }
}

fn encoded(part: Option<String>) -> String {
    utf8_percent_encode(&part.unwrap_or_default(), NON_ALPHANUMERIC).to_string()
}
