//! Finding a job template by its name, launching it, and following its job.

use hyper::Method;
use serde::Deserialize;
use serde_json::json;

use super::{Client, Error, Result, client::Page};
use crate::model::{AwxJob, JobId, TemplateId};

#[derive(Deserialize)]
struct Row<Id> {
    id: Id,
}

#[derive(Deserialize)]
struct Needs {
    can_start_without_user_input: bool,
    inventory_needed_to_start: bool,
}

impl Client {
    /// The one template of that name, if it can be launched as it is. Each organization may have one.
    pub async fn find_template(&self, name: &str) -> Result<TemplateId> {
        let unfit = |problem| Err(Error::Template { name: name.to_owned(), problem });
        let found: Page<Row<TemplateId>> =
            self.get("job_templates/", &[("name", name), ("page_size", "2")]).await?;
        let id = match found.results.as_slice() {
            [] => return unfit("does not exist"),
            [only] => only.id,
            _ => return unfit("is ambiguous: several organizations have one of that name"),
        };
        let needs: Needs = self.get(&launch_path(id), &[]).await?;
        if !needs.can_start_without_user_input || needs.inventory_needed_to_start {
            return unfit("asks for input at launch");
        }
        Ok(id)
    }

    /// Any job that the template launches from now on has a higher id.
    pub async fn last_job(&self, template: TemplateId) -> Result<JobId> {
        let template = template.0.to_string();
        let query = [("unified_job_template", template.as_str()), ("order_by", "-id"), ("page_size", "1")];
        let jobs: Page<Row<JobId>> = self.get("unified_jobs/", &query).await?;
        Ok(jobs.results.first().map(|job| job.id).unwrap_or_default())
    }

    /// After a 500 or no answer, the job may exist all the same.
    pub async fn launch(&self, template: TemplateId) -> Result<AwxJob> {
        self.send(Method::POST, &launch_path(template), Some(json!({}))).await
    }

    /// The first job that this account has launched from the template since `after`.
    pub async fn find_job(&self, template: TemplateId, after: JobId) -> Result<Option<AwxJob>> {
        let [template, after, user] = [template.0, after.0, self.user_id].map(|id| id.to_string());
        let query = [
            ("unified_job_template", template.as_str()),
            ("id__gt", &after),
            ("created_by", &user),
            ("launch_type", "manual"),
            ("order_by", "id"),
            ("page_size", "1"),
        ];
        Ok(self.get::<Page<AwxJob>>("unified_jobs/", &query).await?.results.pop())
    }

    pub async fn job_now(&self, job: &AwxJob) -> Result<AwxJob> {
        self.get(&job.path(), &[]).await
    }
}

fn launch_path(template: TemplateId) -> String {
    format!("job_templates/{}/launch/", template.0)
}
