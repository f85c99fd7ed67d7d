from mvplatform import hookimpl


@hookimpl
def register_models():
    from mvplatform_variational_teacher.model import VariationalTeacher

    return [VariationalTeacher]


@hookimpl
def register_losses():
    from mvplatform_variational_teacher.losses import GaussianKl, TeacherAgreement

    return [GaussianKl, TeacherAgreement]
