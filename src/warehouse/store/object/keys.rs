//! The keys that sign requests. They are read for each request, and only from where the user said.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;

use crate::config::store::ObjectSettings;
use crate::secret::Secret;
use crate::warehouse::store::location::Scheme;

#[derive(Debug)]
pub struct Keys {
    id: KeyId,
    secret: Secret,
    token: Option<Secret>,
}

#[derive(Debug)]
enum KeyId {
    Given(String),
    Kept(Secret),
}

impl Keys {
    /// `None` only if the user asked for the machine's role.
    pub fn choose(scheme: Scheme, settings: &ObjectSettings) -> Result<Option<Self>> {
        let id = match (&settings.access_key_id, &settings.access_key_id_file) {
            (Some(_), Some(_)) => bail!("set `s3.access_key_id` or `s3.access_key_id_file`, not both"),
            (Some(id), None) => Some(KeyId::Given(id.clone())),
            (None, file) => file.clone().map(|file| KeyId::Kept(Secret::File(file))),
        };
        let (file, env) = (&settings.secret_access_key_file, &settings.secret_access_key_env);
        let secret = Secret::choose("s3.secret_access_key", file.as_deref(), env.as_deref())?;
        let (file, env) = (&settings.session_token_file, &settings.session_token_env);
        let token = Secret::choose("s3.session_token", file.as_deref(), env.as_deref())?;
        match (settings.instance_credentials, id, secret, token) {
            (true, None, None, None) if scheme == Scheme::S3 => Ok(None),
            (true, ..) => bail!("`s3.instance_credentials` is for s3:// with no other key settings"),
            (false, Some(id), Some(secret), token) => Ok(Some(Self { id, secret, token })),
            (false, None, None, None) => {
                Self::from_env(scheme, |name| std::env::var_os(name).is_some()).map(Some)
            }
            _ => bail!("a key needs both `s3.access_key_id` and `s3.secret_access_key_file` or `_env`"),
        }
    }

    fn from_env(scheme: Scheme, is_set: impl Fn(&str) -> bool) -> Result<Self> {
        let [id, secret, token] = match scheme {
            Scheme::Oss => ["OSS_ACCESS_KEY_ID", "OSS_ACCESS_KEY_SECRET", "OSS_SESSION_TOKEN"],
            _ => ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"],
        };
        ensure!(
            is_set(id) && is_set(secret),
            "the object store has no keys: set `s3.access_key_id` and `s3.secret_access_key_file`, \
             or ${id} and ${secret}, or on AWS `s3.instance_credentials = true`"
        );
        let env = |name: &str| Secret::Env(name.into());
        Ok(Self { id: KeyId::Kept(env(id)), secret: env(secret), token: is_set(token).then(|| env(token)) })
    }

    fn read(&self) -> Result<AwsCredential> {
        let key_id = match &self.id {
            KeyId::Given(id) => id.clone(),
            KeyId::Kept(id) => id.read()?,
        };
        let token = self.token.as_ref().map(Secret::read).transpose()?;
        // Both go into headers, where the library panics on anything else.
        let plain = |text: &String| text.bytes().all(|byte| byte.is_ascii_graphic());
        ensure!(plain(&key_id) && token.iter().all(plain), "the key's id or token is not printable ASCII");
        Ok(AwsCredential { key_id, secret_key: self.secret.read()?, token })
    }
}

#[async_trait::async_trait]
impl CredentialProvider for Keys {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let failed =
            |error| object_store::Error::Generic { store: "S3", source: format!("{error:#}").into() };
        self.read().map(Arc::new).map_err(failed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn with_no_keys_anywhere_the_remedies_are_named() {
        let message = Keys::from_env(Scheme::S3, |_| false).unwrap_err().to_string();
        assert!(message.contains("$AWS_ACCESS_KEY_ID") && message.contains("instance_credentials"));
        let keys = Keys::from_env(Scheme::Oss, |name| name.starts_with("OSS_ACCESS")).unwrap();
        assert_eq!((keys.secret, keys.token), (Secret::Env("OSS_ACCESS_KEY_SECRET".into()), None));
    }
}
