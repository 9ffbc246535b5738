//! Postgres as a source.

mod columns;
mod decode;
mod discover;
mod read;
mod scan;
mod selection;
mod snapshot;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use selection::Selection;
use snapshot::Snapshot;
use sqlload_api::settings::Section;
use sqlload_api::stream::Sink;
use sqlload_api::{Connection, DirectFormat, Discovery, Extent, Query, Read, Result, Source, Survey, Wanted, downcast};

use crate::connect::Server;

pub fn configure(_: &mut Section, connection: Option<Arc<dyn Connection>>) -> Option<Arc<dyn Source>> {
    Some(Arc::new(Database(downcast(connection?)?)))
}

struct Database(Arc<Server>);

#[async_trait]
impl Source for Database {
    async fn discover(&self, wanted: &Wanted<'_>, queries: &[Query], wait: Duration) -> Result<Discovery> {
        let snapshot = Snapshot::begin(&self.0, None, wait).await?;
        let discovery = discover::discover(&snapshot, wanted, queries).await?;
        snapshot.end().await;
        Ok(discovery)
    }

    async fn survey(&self, surveys: &[Survey], wait: Duration) -> Result<Vec<Result<Extent>>> {
        let snapshot = Snapshot::begin(&self.0, None, wait).await?;
        let mut extents = Vec::new();
        for survey in surveys {
            let whole = Extent { direct: Some(DirectFormat::PostgresCopy), ..Extent::default() };
            // Discovery has already estimated a whole table.
            let is_whole = survey.window.is_none() && survey.scope.filter.is_none() && survey.scope.sql.is_none();
            extents.push(if is_whole {
                Ok(whole)
            } else {
                snapshot.attempt(measure(&snapshot, survey, whole)).await?
            });
        }
        snapshot.end().await;
        Ok(extents)
    }

    async fn read(&self, read: Read, sink: Sink) -> Result<()> {
        read::read(&self.0, &read, &sink).await
    }
}

async fn measure(snapshot: &Snapshot, survey: &Survey, mut extent: Extent) -> Result<Extent> {
    let selection = Selection::new(&survey.scope);
    extent.estimated_rows = Some(selection.estimate_rows(snapshot, survey.window.as_ref()).await?);
    if let Some(now) = survey.bounds_at {
        extent.bounds = selection.bounds(snapshot, survey.window.as_ref(), now).await?;
    }
    Ok(extent)
}
