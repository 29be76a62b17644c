//! `Verify`'s dealings with AWX, one look at a time.

use super::visit::{Promise, Visit};
use crate::{
    awx_api::{Client, Result},
    controller::progress::Progress,
    model::Ping,
    rollout::verify::{Checking, Launch, Look, TestJob, Verification, VerifyStep},
};

pub async fn work(visit: &mut Visit<'_>, step: &mut VerifyStep) -> Progress {
    match &mut step.0 {
        Some(Verification::Asking(asking)) => {
            let answer = ask(visit, asking.template.as_deref()).await.map_err(|error| error.to_string());
            step.0 = Some(asking.clone().answered(answer, visit.stored));
            Progress::Polled
        }
        Some(Verification::Checking(checking)) => look(visit, checking).await.unwrap_or_else(|error| {
            checking.failed(error.to_string());
            Progress::Polled
        }),
        Some(Verification::Noted { .. }) | None => Progress::None,
    }
}

async fn ask(visit: &mut Visit<'_>, template: Option<&str>) -> Result<Ping> {
    let awx = visit.awx().await?;
    let ping = awx.connect().await?.ping().await?;
    if let Some(name) = template {
        let client = visit.log_in(&awx).await?;
        client.check_may_write().await?;
        client.find_template(name).await?;
    }
    Ok(ping)
}

async fn look(visit: &mut Visit<'_>, checking: &mut Checking) -> Result<Progress> {
    if let (TestJob::Launching(launch), Promise::JustStored) = (&checking.job, visit.promise) {
        return launch_once(visit, *launch, &mut checking.job).await.map(|()| Progress::Polled);
    }
    let awx = visit.awx().await?;
    let ping = awx.connect().await?.ping().await?;
    checking.saw(&ping, &Vec::from_iter(awx.pods.tasks()), visit.stored);
    let is_settled = match &checking.job {
        TestJob::NotWanted | TestJob::Refused(_) => true,
        TestJob::Launched(job) => job.is_over(),
        TestJob::Wanted(_) | TestJob::Launching(_) | TestJob::Missing(_) => false,
    };
    if is_settled || checking.last_look != Look::Healthy {
        return Ok(Progress::Polled);
    }
    checking.job = follow(&visit.log_in(&awx).await?, &checking.job).await?;
    Ok(if matches!(checking.job, TestJob::Launching(_)) { Progress::Promised } else { Progress::Polled })
}

async fn launch_once(visit: &mut Visit<'_>, launch: Launch, job: &mut TestJob) -> Result<()> {
    // Until the request is sent, an error leaves no doubt. The step then starts over from the setting.
    *job = TestJob::NotWanted;
    let client = visit.log_in(&visit.awx().await?).await?;
    *job = TestJob::Launching(launch);
    *job = match client.launch(launch.template).await {
        Err(error) if error.is_refusal() => TestJob::Refused(error.to_string()),
        answer => TestJob::Launched(answer?),
    };
    Ok(())
}

async fn follow(client: &Client, job: &TestJob) -> Result<TestJob> {
    Ok(match job {
        TestJob::Wanted(name) => {
            let template = client.find_template(name).await?;
            TestJob::Launching(Launch { template, after: client.last_job(template).await? })
        }
        // A request that was cut off may still arrive, so the search goes on after a stall.
        TestJob::Launching(launch) | TestJob::Missing(launch) => {
            let found = client.find_job(launch.template, launch.after).await?;
            found.map_or(TestJob::Missing(*launch), TestJob::Launched)
        }
        TestJob::Launched(job) => TestJob::Launched(client.job_now(job).await?),
        TestJob::NotWanted | TestJob::Refused(_) => job.clone(),
    })
}
