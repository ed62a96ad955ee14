"""Which samples a person should correct first."""

from posewright.audit.catalog import Catalog, among
from posewright.audit.gallery import holding
from posewright.store.summary import Rows


def label_next(catalog: Catalog, count: int) -> Rows:
    """Each cluster gets places by its expected wrong joints, and fills them with its worst poses.

    Samples with a final verdict keep their places, and are then left out.
    """
    judged = catalog.rows("select sample from reviews where verdict != 'corrected'")
    return catalog.rows(
        f"""
        with poses as (
            select sample, source, action, cluster,
                len(probability) - list_sum(probability) as wrong
            {holding(catalog)} and subject
        ), places as (
            select *, row_number() over (kin order by wrong desc, sample) as place,
                sum(wrong) over kin / (place - 0.5) as claim
            from poses window kin as (partition by action, cluster)
        )
        select sample, source, action, round(wrong, 2) as wrong_joints from places
        where not {among([row["sample"] for row in judged])}
        order by claim desc, sample limit {max(0, min(int(count), 10**9))}
        """
    )
